#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/support/tree.hpp"

// Hugging Face's cache keeps a model in "models--OWNER--NAME": its files in "blobs", a folder of
// links to them for each revision in "snapshots", and the revision of each branch in "refs".
namespace traindiff::formats {

struct Snapshots {
  fs::path current;  // the one that `from_pretrained` loads
  std::vector<std::string> others;
};

// Nothing for any other folder. Throws an Error if it cannot tell which revision is meant.
std::optional<Snapshots> snapshots_of_cache(const Tree& tree, const fs::path& folder);

// The files of "blobs" that a snapshot links to; none in any other folder.
std::set<fs::path> blobs_of_snapshots(const Tree& tree, const fs::path& folder);

}  // namespace traindiff::formats
