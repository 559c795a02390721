#pragma once

#include <string>

#include "formats/checkpoint.hpp"

namespace traindiff::formats {

// The name of the value that stands for a file whose format is unknown.
inline constexpr const char* kWholeFile = "(bytes)";

// What a file that is no checkpoint holds, as plain values: a pickle's objects, a text's numbers
// and words, an archive's members; or else its bytes. Files that say the same give the same values.
std::vector<PlainValue> values_of_file(const NamedFile& file, const SavingRun& run);

// A checkpoint's `values`, with its scalars judged, and what its members hold.
std::vector<PlainValue> values_of(const Checkpoint& checkpoint, const SavingRun& run = {});

PlainValue value_of_bytes(const SourcePtr& file, Standing standing);

// One value for them all, which ignores their order.
PlainValue folded(const std::vector<PlainValue>& values, std::string name);

}  // namespace traindiff::formats
