#include "causes/locators/place.hpp"

#include <fstream>

#include "base/secret_text.hpp"
#include "base/text.hpp"
#include "compare/runs/recording_divergence.hpp"
#include "launch/settings/secrets.hpp"

namespace traindiff::causes {
namespace {

std::string source_line(const Recording& run, const Site& site) {
  const fs::path path = fs::path(run.manifest().directory) / site.file;
  if (std::error_code ignored; path.extension() != ".py" || !fs::is_regular_file(path, ignored))
    return "";
  std::ifstream source(path);
  std::string text;
  for (int64_t number = 1; number <= site.line; ++number) {
    if (!std::getline(source, text)) return "";
  }
  return launch::without_secrets(std::string(trimmed(text)), launch::current_environment(),
                                 TextKind::kCode);
}

}  // namespace

Site site_of(const std::string& line) {
  const size_t colon = line.rfind(':');
  if (colon == std::string::npos) return {};
  return {line.substr(0, colon), std::strtoll(line.c_str() + colon + 1, nullptr, 10)};
}

void place_at(Cause& cause, const Site& site, const Recording& run) {
  if (!site) return;
  cause.line_confirmed = false;
  cause.file = site.file;
  cause.line = static_cast<int>(site.line);
  cause.source = source_line(run, site);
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
