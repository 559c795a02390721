#pragma once

#include "formats/support/builder.hpp"

// What flax.serialization.to_bytes writes.
namespace traindiff::formats {

bool looks_like_flax(std::string_view head);
void read_flax(const SourcePtr& file, CheckpointBuilder& builder);

}  // namespace traindiff::formats
