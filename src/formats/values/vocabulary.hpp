#pragma once

#include <string>
#include <string_view>
#include <vector>

// What the names of saved files and values say about them.
namespace traindiff::formats {

enum class Meaning : uint8_t {
  kUnknown,
  kResult,     // "accuracy", "coef"
  kDuration,   // or a time: "epoch_time", "saved_at"
  kLoad,       // of the machine: "samples_per_second", "gpu_memory"
  kMaybeTime,  // "trip_duration"
  kRunId,      // or a machine's or a version's: "run_id", "hostname", "torch_version"
  kLabel,      // "id", "name": bookkeeping only if the value looks made up for the run
  kPath,
  kSettings,  // a container of them: "args", "config"
};

// Of one part of a dotted name.
Meaning meaning_of(std::string_view name);

// "trees.3.leaf.7" gives "trees.*.leaf.*".
std::string without_positions(const std::string& name);

// "epochs.*.loss.*" gives "loss".
std::string own_name_of(const std::string& name);

// Whether it ends in a word for what was learned or measured: "val_loss", and not "loss took".
bool names_score(std::string_view name);

// A word for a time that is as often a feature or a setting: "duration".
bool is_everyday_time(std::string_view name);

// As "best_model_path": which one was chosen is a result.
bool names_choice(std::string_view name);

// Whether the word after a number makes it a duration, a rate or an amount of memory.
bool is_unit_of_load(std::string_view unit);

// Recordings and baselines store these numbers.
enum class FileRole : uint8_t {
  kPlain,
  kResult,    // "predictions.csv": whatever its columns are called, they count
  kRecord,    // "metrics.json", "history.csv": it counts, but may grow from run to run
  kSettings,  // "config.json"
  kLog,
};

FileRole role_of_file(const std::string& path);

// "trainLoss_avg2" gives "train", "loss" and "avg".
std::vector<std::string> words_of(std::string_view name);

}  // namespace traindiff::formats
