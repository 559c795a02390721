#pragma once

#include <functional>
#include <string>
#include <vector>

#include "formats/checkpoint.hpp"

namespace traindiff::formats {

// What one argument of `diff` or `hash` stands for: one checkpoint, or the several of a run.
struct Series {
  struct Entry {
    std::string name;  // its path below the folder; empty where the argument is the checkpoint
    std::function<Checkpoint()> open;
  };

  std::string label;
  std::vector<Entry> entries;  // in step order
  std::vector<Entry> others;   // the files that are no checkpoints; each has only plain values
  bool lacks_values = false;   // as a hash list of version 1 does, and so the other files too
  bool is_archive = false;     // its names lack the folders that hold everything in it
  std::vector<std::string> skipped;  // lines for a report
};

// Opens a checkpoint, a folder or an archive of checkpoints, or a hash list.
Series open_series(const fs::path& path);

// Opens them side by side, since each may have to be unpacked, and calls `meanwhile` now and then.
std::vector<Series> open_each(const std::vector<fs::path>& paths,
                              const std::function<void()>& meanwhile);

// Takes off the folders that every name starts with, as opening an archive does.
void remove_common_folders(Series& series);

// The entry that stands for the whole against a single checkpoint: the only one, or the weights of
// a model folder. Throws an Error if there is none.
const Series::Entry& principal_entry(const Series& series);

}  // namespace traindiff::formats
