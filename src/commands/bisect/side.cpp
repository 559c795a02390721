#include "commands/bisect/side.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "baselines/baseline_file.hpp"
#include "baselines/rerun.hpp"
#include "compare/runs/departure.hpp"
#include "launch/provenance/provenance.hpp"
#include "launch/settings/env_file.hpp"
#include "packages/package_list.hpp"

namespace traindiff::commands {
namespace {

void add_software(Side& side, Settings software) {
  const bool has_packages = std::any_of(software.begin(), software.end(), [](const auto& fact) {
    return causes::SoftwareFact(fact.first).topic == causes::SoftwareTopic::kPackage;
  });
  if (has_packages && software.contains("python")) side.software = std::move(software);
}

void add_recording(Side& side, const fs::path& path) {
  const Manifest& manifest = side.recording.emplace(path).manifest();
  Settings settings = manifest.environment;
  settings.insert(manifest.switches.begin(), manifest.switches.end());
  if (manifest.seed) settings[kSeedSetting] = std::to_string(*manifest.seed);
  side.variables = std::move(settings);
  add_software(side, launch::software_of(*side.recording));
}

void add_baseline(Side& side, const fs::path& file) {
  const causes::Conditions& conditions =
      side.baseline.emplace(baselines::load_baseline(file)).conditions;
  side.variables = conditions.settings;
  add_software(side, conditions.software);
}

void add_file(Side& side, const std::string& path) {
  // A pipe, as from <(env), can be read only once.
  const bool is_file = fs::is_regular_file(path);
  if (is_file && baselines::is_baseline(path)) return add_baseline(side, path);
  const std::string bytes = packages::read_list_bytes(path);
  const std::string text = with_plain_spaces(normalised_text(bytes));
  if (text.find("\n# $ conda create") != std::string::npos) {
    throw Error(path +
                " lists conda's packages, which uv cannot install; give the environment's folder, "
                "or the output of `pip freeze`");
  }
  if (packages::is_lock_text(text)) {
    side.lock = {path, bytes};
  } else if (packages::is_requirements_text(text)) {
    side.requirements = {path, bytes};
  } else {
    side.variables = launch::parse_env_file(bytes, path);
  }
}

void add(Side& side, const std::string& path) {
  if (is_recording(path)) return add_recording(side, path);
  const bool is_folder = fs::is_directory(path);
  if (const auto python = packages::python_of_environment(path);
      python && (is_folder || packages::is_named_python(path))) {
    side.python = *python;
  } else if (!is_folder && packages::is_named_python(path)) {
    side.python = fs::absolute(path);
  } else if (!is_folder) {
    add_file(side, path);
  } else if (const fs::path file = baselines::baseline_for_this_machine(path); fs::exists(file)) {
    add_baseline(side, file);
  } else {
    throw Error(
        path +
        " is a folder, but not a virtual environment or a recording, and it holds no baseline for "
        "this kind of machine; give one of those, or a file of packages or variables");
  }
}

// Whichever Python starts it, and also through a shell.
bool is_same_command(const std::string& left, const std::string& right) {
  const auto ends_like = [](const std::string& line, const std::string& other) {
    const std::string words = replaced(other, {{"'", ""}});
    return replaced(line, {{"'", ""}}).ends_with(words.substr(words.find(' ') + 1));
  };
  return ends_like(left, right) || ends_like(right, left);
}

}  // namespace

Side Side::read(const std::vector<std::string>& paths) {
  Side side{.label = joined(paths, " with ")};
  for (const std::string& path : paths) add(side, path);
  return side;
}

Finding Side::contradiction(const Recording& run, const std::vector<std::string>& command) const {
  if (!baseline && (!recording || software.empty() || !recording->defect().empty())) return {};
  const causes::Conditions stored =
      baseline ? baseline->conditions : causes::conditions_of(*recording);
  if (!is_same_command(stored.command, shell_command(command))) return {};
  const bool departs = baseline ? baselines::departs_from(*baseline, run)
                                : compare::parting_of(*recording, run,
                                                      run.manifest().outcome.stopped ||
                                                          recording->manifest().outcome.stopped)
                                      .has_value();
  if (!departs) return {};
  causes::ConditionChanges changes(stored, causes::conditions_of(run));
  changes.machine.insert(changes.machine.end(), changes.software.begin(), changes.software.end());
  return finding::SideNotReproduced{label, changes.machine};
}

}  // namespace traindiff::commands
