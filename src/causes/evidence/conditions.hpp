#pragma once

#include <optional>
#include <string>
#include <vector>

#include "recording/recording.hpp"
#include "result/report.hpp"

namespace traindiff {

// What a run was given.
struct Conditions {
  Settings settings;  // variables, switches and the seed
  Settings machine;
  Settings software;
  std::string command;
};

Conditions conditions_of(const Recording& recording);

struct Change {
  std::string name;
  std::optional<std::string> a;
  std::optional<std::string> b;
};

// How the conditions of two runs differ.
struct ConditionChanges {
  ConditionChanges(const Conditions& a, const Conditions& b);

  bool has_other_hardware() const;

  std::vector<Change> settings;
  std::vector<Change> machine;
  std::vector<Change> software;         // in code that was loaded; the likeliest to matter first
  std::vector<Change> unused_software;  // and the state of git, which only hints at such a change
  std::optional<Change> command;
};

// "NAME (1 vs 2) and OTHER (unset vs 3)".
std::string describe(const std::vector<Change>& changes, const std::string& absent = "unset");

// Adds the table "changes", if there are any. The first `brief` rows are shown without --all.
void add_changes_table(Report& report, const ConditionChanges& changes, const std::string& title_a,
                       const std::string& title_b, size_t brief);

}  // namespace traindiff
