#include "causes/locators/place.hpp"

#include <nlohmann/json.hpp>
#include <sstream>

#include "base/secret_text.hpp"
#include "base/text.hpp"
#include "compare/runs/recording_divergence.hpp"
#include "launch/settings/secrets.hpp"

namespace traindiff::causes {
namespace {

// The agent's name for a cell of a notebook is "train.ipynb:cell 3".
constexpr std::string_view kCell = ":cell ";

std::string code_in(const fs::path& path, int cell) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return "";
  if (cell == 0) return path.extension() == ".py" ? read_file(path) : "";
  try {
    const auto source =
        nlohmann::json::parse(read_file(path)).at("cells").at(cell - 1).at("source");
    return source.is_string() ? source.get<std::string>()
                              : joined(source.get<std::vector<std::string>>(), "");
  } catch (const nlohmann::json::exception&) {
    return "";  // It has been edited since.
  }
}

std::string source_line(const Recording& run, const Cause& cause) {
  std::istringstream source(code_in(fs::path(run.manifest().directory) / cause.file, cause.cell));
  std::string text;
  for (int number = 1; number <= cause.line; ++number) {
    if (!std::getline(source, text)) return "";
  }
  return launch::without_secrets(std::string(trimmed(text)), launch::current_environment(),
                                 TextKind::kCode);
}

}  // namespace

void place_at(Cause& cause, const Site& site, const Recording& run) {
  if (!site) return;
  cause.line_confirmed = false;
  cause.library.clear();
  const size_t cell = site.file.rfind(kCell);
  cause.file = site.file.substr(0, cell);
  cause.cell = cell == std::string::npos ? 0 : std::atoi(&site.file[cell + kCell.size()]);
  cause.line = static_cast<int>(site.line);
  cause.source = source_line(run, cause);
}

bool is_at(const Cause& cause, const Site& site) {
  const std::string cell = cause.cell == 0 ? "" : std::string(kCell) + std::to_string(cause.cell);
  return site && site.line == cause.line && site.file == cause.file + cell;
}

void place_like(Cause& cause, const Cause& other) {
  std::tie(cause.file, cause.cell, cause.line, cause.source, cause.library) =
      std::tie(other.file, other.cell, other.line, other.source, other.library);
}

Cause placed(Cause cause, const Site& site, const Recording& run) {
  place_at(cause, site, run);
  return cause;
}

void confirm_at(Cause& cause, const Site& site, const Recording& run) {
  place_at(cause, site, run);
  cause.line_confirmed = static_cast<bool>(site);
}

std::optional<int64_t> divergent_step(experiment::ProcessLaboratory& laboratory,
                                      experiment::PinSet pins) {
  const experiment::ProcessLaboratory::Series& series = laboratory.series(pins);
  if (!series.differing) return std::nullopt;
  const compare::RecordingDivergence divergence =
      compare::find_divergence(*series.reference, *series.differing);
  if (divergence.first.empty() || divergence.first.front().either().moment.phase == Phase::kFinal)
    return std::nullopt;
  return divergence.first.front().first_step;
}

}  // namespace traindiff::causes
