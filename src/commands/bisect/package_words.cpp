#include "commands/bisect/package_words.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace traindiff::commands {
namespace {

using fmt::format;

std::string phrase_of(const PackageRow& row) {
  const std::string& after = row.first_bad.empty() ? row.bad : row.first_bad;
  if (row.name == packages::Distribution::kStrayFiles)
    return "a file in site-packages that belongs to no package";
  if (row.last_good.empty()) return format("installing {} {}", row.name, after);
  if (after.empty()) return "removing " + row.name;
  if (row.last_good == after) return format("another copy of {} {}", row.name, after);
  if (row.first_bad.empty()) return format("{} {} -> {}", row.name, row.last_good, after);
  if (row.untested.empty()) return row.name + " " + after;
  return format("a release of {} from {} to {}", row.name, row.untested.front(), after);
}

}  // namespace

std::string change_phrase(const std::vector<PackageRow>& rows) {
  std::vector<std::string> others;
  for (size_t i = 1; i < rows.size(); ++i) others.push_back(phrase_of(rows[i]));
  return phrase_of(rows.front()) +
         (others.empty() ? "" : format(" (which comes with {})", listed(others)));
}

std::string effect_phrase(std::optional<PackageRow::Effect> effect) {
  if (!effect) return "";
  return effect == PackageRow::Effect::kRounding ? ", but only by rounding"
                                                 : " by more than rounding: it behaves otherwise";
}

std::string evidence_phrase(const PackageRow& row, const experiment::Proof& proof,
                            bool is_of_failure) {
  const std::string& after = row.first_bad.empty() ? row.bad : row.first_bad;
  const auto with = [&](const std::string& version, const char* side) {
    if (row.last_good == after) return format("with the {} side's {}", side, row.name);
    return version.empty() ? "without " + row.name : format("with {} {}", row.name, version);
  };
  std::string text = format("{0}, {1} of {2} {3}; {4}, {5} of {5} {6}", with(row.last_good, "good"),
                            proof.without.runs, counted(proof.without.runs, "run"),
                            is_of_failure ? "worked" : "gave one result", with(after, "bad"),
                            proof.with.runs, is_of_failure ? "failed" : "gave another");
  if (!row.untested.empty())
    text += format("; {} could not be installed or run", listed(row.untested));
  if (row.good != row.last_good || row.bad != after)
    text += format("; the sides have {} and {}", row.good, row.bad);
  return text;
}

std::string fix_for_packages(const PackageChanges& changes, const std::vector<PackageRow>& rows,
                             const packages::Selection& wanted) {
  const PackageRow& lead = rows.front();
  if (lead.name == PackageChange::kPython)
    return format("make the environment with Python {} of {}", lead.good,
                  wanted.python->base.string());
  if (lead.name == packages::Distribution::kStrayFiles) {
    std::vector<std::string> files;
    for (const packages::Selection* side : {&changes.bad(), &changes.good()}) {
      if (side->find(lead.name) == nullptr) continue;
      for (const auto& entry : side->find(lead.name)->entries) add_once(files, entry.place);
    }
    return "make these alike in both environments: " + listed(files, 8);
  }
  std::vector<std::string> names;
  for (const PackageRow& row : rows) {
    if (&row == &lead || !row.last_good.empty()) names.push_back(row.name);
  }
  std::vector<std::string> pins;
  std::vector<std::string> removed;
  for (const std::string& name : changes.moved_along(names, wanted)) {
    const packages::Distribution* package = wanted.find(name);
    if (package == nullptr) removed.push_back(name);
    if (package != nullptr)
      pins.push_back(packages::shown(
          package->url.empty() ? packages::pin_of(name, package->version)
                               : packages::Requirement{.name = name, .url = package->url}));
  }
  const bool is_of_copy = lead.good == lead.bad;
  std::vector<std::string> commands;
  if (!pins.empty())
    commands.push_back((is_of_copy ? "pip install --force-reinstall --no-deps " : "pip install ") +
                       shell_command(pins));
  if (!removed.empty()) commands.push_back("pip uninstall " + shell_command(removed));
  std::string fix = joined(commands, "; ") + (is_of_copy ? "  # the same build on both sides" : "");
  const packages::Distribution* pinned = wanted.find(lead.name);
  if (pinned != nullptr && !pinned->runs_on(*changes.bad().python))
    fix += format("  # tried on Python {}, which it may need", wanted.python->version());
  return fix;
}

}  // namespace traindiff::commands
