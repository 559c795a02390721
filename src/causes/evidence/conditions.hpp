#pragma once

#include <optional>
#include <string>
#include <vector>

#include "recording/recording.hpp"
#include "result/change.hpp"
#include "result/report.hpp"

namespace traindiff::causes {

// What a run was given.
struct Conditions {
  Settings settings;  // variables, switches and the seed
  Settings machine;
  Settings software;
  std::string command;
};

Conditions conditions_of(const Recording& recording);

// What a fact about software is about: the first word of its name. The likeliest to matter first.
enum class SoftwareTopic : uint8_t {
  kModified,
  kShadowed,
  kPackage,
  kVersion,
  kBuild,
  kPython,
  kModule,
  kBinary,
  kGit
};

constexpr auto spellings(SoftwareTopic) {
  return std::array{"modified", "shadowed", "package", "version", "build",
                    "python",   "module",   "binary",  "git"};
}

struct SoftwareFact {
  explicit SoftwareFact(const std::string& name);

  std::optional<SoftwareTopic> topic;
  std::string subject;  // "numpy" of "build numpy"
};

// Whether this fact about a machine is, and not one about its system.
bool is_hardware(const std::string& fact);

// How the conditions of two runs differ.
struct ConditionChanges {
  ConditionChanges(const Conditions& a, const Conditions& b);

  bool has_other_hardware() const;

  // Puts first the packages that `run` had used by the `step` of its first difference. Where the
  // batch `differs_in_data`, those that train come after the others.
  void rank_packages(const Recording& run, std::optional<int64_t> step, bool differs_in_data);

  std::vector<Change> settings;
  std::vector<Change> machine;
  std::vector<Change> software;         // in code that was loaded; the likeliest to matter first
  std::vector<Change> unused_software;  // and the state of git, which only hints at such a change
  std::optional<Change> command;
};

// Adds the table "changes", if there are any. The first `brief` rows are shown without --all.
void add_changes_table(Report& report, const ConditionChanges& changes, const std::string& title_a,
                       const std::string& title_b, size_t brief);

}  // namespace traindiff::causes
