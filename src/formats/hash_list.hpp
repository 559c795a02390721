#pragma once

#include <string>
#include <vector>

#include "formats/series.hpp"

// The text that `hash` prints and `diff` accepts; docs/checkpoints.md specifies it.
namespace traindiff {

// The tensors of one checkpoint, each with its stored_digest.
struct HashedCheckpoint {
  std::string name;  // as in a Series
  std::vector<Tensor> tensors;
  std::vector<Tensor> attributes;
};

// Covers the sorted, length-prefixed names, dtypes, shapes and digests.
Digest digest_of_whole(const HashedCheckpoint& checkpoint);

// For one checkpoint its own digest; for several, one that also covers their names.
Digest digest_of_whole(const std::vector<HashedCheckpoint>& checkpoints);

std::string format_hash_list(const std::vector<HashedCheckpoint>& checkpoints);

// The same for programs to read; or, where `error` is given, only that.
std::string format_hash_json(const std::vector<HashedCheckpoint>& checkpoints,
                             const std::string& error = {});

bool is_hash_list(const Source& file);

// Throws an Error that names the line, or says that the list was cut or edited.
Series parse_hash_list(const Source& file, const std::string& label);

}  // namespace traindiff
