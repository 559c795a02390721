#pragma once

#include <set>
#include <string>
#include <vector>

#include "compare/checkpoints/checkpoint_comparison.hpp"
#include "compare/files/file_excuses.hpp"
#include "workspace/saved_files.hpp"

namespace traindiff::compare {

// What is known of the two sides that gives a reason to excuse a difference in their files.
struct FileRules {
  bool other_commands = false;      // so each may save files of its own
  bool are_reruns = false;          // two recordings of one command
  bool resumed = false;             // so a history of metrics may start later
  bool on_top = false;              // B used files that an earlier run had left
  bool only_shared = false;         // one side is of version 1, which knew fewer files
  std::set<std::string> durations;  // values that an experiment has shown to follow the clock
  ValuePairs changed_variables;
};

struct FileComparison {
  Report report;  // facts, rows and remarks, and no verdict
  std::vector<std::string> compared;
  // A difference was excused only because of `FileRules::on_top`.
  bool leans_on_leftovers = false;
  // If all that differs could be durations: their keys, for an experiment to settle.
  std::set<std::string> possible_durations;
};

FileComparison compare_files(const std::vector<workspace::SavedFile>& a,
                             const std::vector<workspace::SavedFile>& b, const FileRules& rules,
                             const CompareOptions& options);

// The same for two runs, under the rules that their manifests give.
FileComparison compare_files(const Recording& a, const Recording& b, CompareOptions options = {});

// Adds the facts, rows and remarks of `part` to `report`.
void add_file_comparison(Report& report, const FileComparison& part);

// Names a value in a way that holds from run to run.
std::string duration_key(const workspace::SavedFile& file, const std::string& value);

}  // namespace traindiff::compare
