#pragma once

#include "formats/support/builder.hpp"

namespace traindiff::formats {

bool looks_like_safetensors(std::string_view head);
void read_safetensors(const SourcePtr& file, CheckpointBuilder& builder);

}  // namespace traindiff::formats
