#pragma once

#include "formats/support/builder.hpp"

namespace traindiff::formats {

// Adds a value of raw bytes, which may hide weights, as {"state": flax.to_bytes(state)} does. A
// checkpoint in it gives its tensors as attributes; other bytes are an attribute if they are many,
// and a scalar if they are few.
void add_embedded_bytes(CheckpointBuilder& builder, const Name& name, const SourcePtr& bytes);

// The checkpoint that the file is, if it is a whole one.
std::optional<Checkpoint> read_embedded(const NamedFile& file);

}  // namespace traindiff::formats
