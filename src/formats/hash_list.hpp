#pragma once

#include <string>
#include <vector>

#include "formats/series.hpp"

// The text that `hash` prints and `diff` accepts; docs/reference/checkpoints.md specifies it.
namespace traindiff::formats {

// The tensors of one checkpoint, each with its stored_digest.
struct HashedCheckpoint {
  std::string name;  // as in a Series
  std::vector<Tensor> tensors;
  std::vector<Tensor> attributes;
  std::vector<PlainValue> values;
  bool is_other = false;  // a file of a folder that is no checkpoint
};

std::vector<Tensor> hashed_tensors(const std::vector<Tensor>& tensors,
                                   const Progress& progress = {});

// The reverse of `Digest::hex`. Throws an Error for any other word.
Digest parse_digest(std::string_view word);

// Those that are not bookkeeping.
std::vector<PlainValue> counted_values(std::vector<PlainValue> values);

// Covers the sorted, length-prefixed names, dtypes, shapes and digests.
Digest digest_of_whole(const HashedCheckpoint& checkpoint);

// For one checkpoint its own digest; for several, one that also covers their names.
Digest digest_of_whole(const std::vector<HashedCheckpoint>& checkpoints);

std::string format_hash_list(const std::vector<HashedCheckpoint>& checkpoints);

// The same for programs to read; or, where `error` is given, only that.
std::string format_hash_json(const std::vector<HashedCheckpoint>& checkpoints,
                             const std::string& error = {});

// Whether the `hash` that wrote lists of version 1 could read such a checkpoint.
bool is_listed_by_version_1(const Checkpoint& checkpoint);

bool is_hash_list(const Source& file);

// Throws an Error that names the line, or says that the list was cut or edited.
Series parse_hash_list(const Source& file, const std::string& label);

}  // namespace traindiff::formats
