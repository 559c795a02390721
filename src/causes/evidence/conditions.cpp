#include "causes/evidence/conditions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "causes/evidence/package_use.hpp"
#include "launch/provenance/provenance.hpp"
#include "launch/settings/frameworks.hpp"
#include "launch/settings/knobs.hpp"

namespace traindiff::causes {
namespace {

std::vector<Change> changes_between(const Settings& a, const Settings& b) {
  std::map<std::string, Change> all;
  for (const auto& [name, value] : a) all[name].a = value;
  for (const auto& [name, value] : b) all[name].b = value;
  std::vector<Change> changes;
  for (auto& [name, change] : all) {
    change.name = name;
    if (change.a != change.b) changes.push_back(change);
  }
  return changes;
}

SoftwareTopic precedence(const Change& change) {
  return SoftwareFact(change.name).topic.value_or(SoftwareTopic::kGit);
}

// A recording from before software was surveyed has only the versions that modules claim.
bool was_surveyed(const Settings& software) {
  return std::any_of(software.begin(), software.end(), [](const auto& fact) {
    const std::optional<SoftwareTopic> topic = SoftwareFact(fact.first).topic;
    return topic != SoftwareTopic::kPython && topic != SoftwareTopic::kVersion;
  });
}

// The fact's value starts with the version that is installed, and was not imported.
std::string installed_version(const std::string& value) { return value.substr(0, value.find(' ')); }

std::string about_other_copy(const Change& change, const std::string& package) {
  return fmt::format("{} imported another copy of {}, although {} is installed",
                     !change.b   ? "the first run"
                     : !change.a ? "the second run"
                                 : "each run",
                     package, installed_version(change.a ? *change.a : *change.b));
}

// As a table shows it.
Change in_plain_words(Change change) {
  const SoftwareFact fact(change.name);
  if (fact.topic != SoftwareTopic::kShadowed) return change;
  change.name = "imported copy of " + fact.subject;
  for (std::optional<std::string>* value : {&change.a, &change.b}) {
    if (*value) *value = "not the installed " + installed_version(**value);
  }
  return change;
}

void sort_software(const Settings& a, const Settings& b, ConditionChanges& sorted) {
  const auto has_changed = [&](const std::string& name) {
    return a.contains(name) && b.contains(name) && a.at(name) != b.at(name);
  };
  const auto either_has = [&](const std::string& name) {
    return a.contains(name) || b.contains(name);
  };
  const bool both_surveyed = was_surveyed(a) && was_surveyed(b);
  const std::vector<Change> all = changes_between(a, b);
  // The module sklearn claims the version of the package scikit-learn.
  const auto echoes_package = [&](const Change& claim) {
    return std::any_of(all.begin(), all.end(), [&](const Change& other) {
      return precedence(other) == SoftwareTopic::kPackage && other.a == claim.a &&
             other.b == claim.b;
    });
  };
  for (Change change : all) {
    const auto [topic, subject] = SoftwareFact(change.name);
    const bool on_both = change.a && change.b;
    if (!on_both && !both_surveyed) continue;
    // A package's new version says it all.
    if ((topic == SoftwareTopic::kBuild || topic == SoftwareTopic::kVersion) &&
        has_changed("package " + subject))
      continue;
    if (topic == SoftwareTopic::kVersion && echoes_package(change)) continue;
    // What only one run loaded follows from something else, or says little.
    bool was_used = on_both && topic != SoftwareTopic::kGit;
    if (topic == SoftwareTopic::kModified) was_used = true;
    // Where installed copies ran on both sides, their own facts say how they differ.
    if (topic == SoftwareTopic::kShadowed) {
      was_used = !a.contains("build " + subject) || !b.contains("build " + subject);
      change.sentence = about_other_copy(change, subject);
    }
    if (topic == SoftwareTopic::kPackage)
      was_used = either_has("build " + subject) || either_has("version " + subject);
    (was_used ? sorted.software : sorted.unused_software).push_back(std::move(change));
  }
  std::stable_sort(
      sorted.software.begin(), sorted.software.end(),
      [](const Change& left, const Change& right) { return precedence(left) < precedence(right); });
  std::stable_partition(
      sorted.unused_software.begin(), sorted.unused_software.end(),
      [](const Change& change) { return SoftwareFact(change.name).topic == SoftwareTopic::kGit; });
}

}  // namespace

SoftwareFact::SoftwareFact(const std::string& name)
    : topic(spelled<SoftwareTopic>(name.substr(0, name.find(' ')))),
      subject(name.substr(name.find(' ') + 1)) {}

Conditions conditions_of(const Recording& recording) {
  const Manifest& manifest = recording.manifest();
  Settings settings = manifest.environment;
  std::erase_if(settings,
                [](const auto& entry) { return launch::is_shell_bookkeeping(entry.first); });
  settings.insert(manifest.switches.begin(), manifest.switches.end());
  if (manifest.seed) settings["--seed"] = std::to_string(*manifest.seed);
  for (auto& switches : recording.notes<note::Switches>()) settings.merge(switches.entries);
  // On a machine with several kinds of GPU, or with MIG, the manifest does not say what was used.
  Settings machine = manifest.machine;
  std::vector<std::string> gpus;
  for (const auto& gpu : recording.notes<note::Gpu>())
    add_once(gpus, fmt::format("{}, {} SMs", gpu.model, gpu.sms));
  std::sort(gpus.begin(), gpus.end());
  if (!gpus.empty()) machine["gpu in use"] = joined(gpus, "; ");
  return {settings, machine, launch::software_of(recording), shell_command(manifest.command)};
}

ConditionChanges::ConditionChanges(const Conditions& a, const Conditions& b)
    : settings(changes_between(a.settings, b.settings)),
      machine(changes_between(a.machine, b.machine)) {
  sort_software(a.software, b.software, *this);
  if (a.command != b.command) command = {"command", a.command, b.command};
}

bool is_hardware(const std::string& fact) {
  return fact != "libc" && fact.find("driver") == std::string::npos;
}

bool ConditionChanges::has_other_hardware() const {
  return std::any_of(machine.begin(), machine.end(),
                     [](const Change& change) { return is_hardware(change.name); });
}

void ConditionChanges::rank_packages(const Recording& run, std::optional<int64_t> step,
                                     bool differs_in_data) {
  PackageUses uses;
  uses.add(run, step);
  const launch::Framework* trainer = launch::framework_of(run);
  const auto rank = [&](const Change& change) {
    const bool is_package = precedence(change) == SoftwareTopic::kPackage;
    const std::string name = SoftwareFact(change.name).subject;
    const Involvement involvement = is_package ? uses.of(name) : Involvement::kCalled;
    const bool trains = is_package && trainer != nullptr && name.starts_with(trainer->module);
    return std::tuple(involvement == Involvement::kLoadedLater, precedence(change), involvement,
                      trains == differs_in_data);
  };
  std::stable_sort(software.begin(), software.end(), [&](const Change& left, const Change& right) {
    return rank(left) < rank(right);
  });
}

void add_changes_table(Report& report, const ConditionChanges& changes, const std::string& title_a,
                       const std::string& title_b, size_t brief) {
  constexpr size_t kBriefWidth = 42;
  ResultTable table{
      .key = "changes",
      .title = "Differences in the environment",
      .columns = {{"name", "changed"}, {"area", "area"}, {"a", title_a}, {"b", title_b}}};
  const auto add = [&](const std::string& area, const std::vector<Change>& list) {
    for (const Change& stored : list) {
      const Change change = in_plain_words(stored);
      const auto cell = [](const std::optional<std::string>& value) {
        return value ? ResultTable::Cell(value->empty() ? "''" : *value) : ResultTable::Cell();
      };
      const bool fits = change.a.value_or("").size() <= kBriefWidth &&
                        change.b.value_or("").size() <= kBriefWidth;
      const bool is_brief = fits && brief > 0;
      brief -= is_brief ? 1 : 0;
      table.rows.push_back({{change.name, area, cell(change.a), cell(change.b)}, is_brief});
    }
  };
  if (changes.command) add("command", {*changes.command});
  add("machine", changes.machine);
  add("software", changes.software);
  add("setting", changes.settings);
  add("installed", changes.unused_software);
  if (!table.rows.empty()) report.tables.push_back(std::move(table));
}

}  // namespace traindiff::causes
