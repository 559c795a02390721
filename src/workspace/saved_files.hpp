#pragma once

#include <string>
#include <vector>

#include "formats/checkpoint.hpp"
#include "formats/values/vocabulary.hpp"
#include "recording/recording.hpp"

namespace traindiff::workspace {

// All that a verdict needs of one file, or of one checkpoint of several files, that a run left.
struct SavedFile {
  std::string name;  // below the working folder, or else absolute
  std::string key;   // the name without time stamps and run ids
  formats::FileRole role = formats::FileRole::kPlain;
  bool is_checkpoint = false;
  bool is_named = false;     // by --artifacts
  bool is_appended = false;  // only the run's own rows are here
  bool is_link = false;      // to a file, or another name for an older one
  bool is_cached = false;    // it lies where a download might
  bool stays = false;        // in a known library's cache, where later runs find it
  bool is_shared = false;    // the run's rows cannot be told from another program's
  uint64_t size = 0;
  formats::Checkpoint content;  // digests in place of the tensors' values, and no scalars
  // Tensors that are named like durations. Each is among the plain values too, and judged there.
  std::vector<Tensor> timed;
  fs::path copy;  // in the recording, to size a difference with; it may have none

  // Covers all that can count toward a verdict.
  Digest digest() const;
};

void write_saved_files(const fs::path& recording, const std::vector<SavedFile>& files);

// Those of one launcher's folder. For a recording of version 1, the files that it has copies of.
std::vector<SavedFile> read_saved_files(const fs::path& recording, const Manifest& manifest);

// Those of all its launchers.
std::vector<SavedFile> saved_files_of(const Recording& recording);

// `checkpoint` with digests in place of its tensors' values, and its scalars judged.
formats::Checkpoint summary_of(const formats::Checkpoint& checkpoint,
                               const formats::SavingRun& run);

// The file as one tensor of bytes.
formats::Checkpoint checkpoint_of_bytes(const fs::path& file);

// Whether a pattern of --ignore takes the file, one of its folders, or its last name.
bool is_ignored(const std::string& name, const std::vector<std::string>& patterns);

}  // namespace traindiff::workspace
