#pragma once

#include "formats/support/builder.hpp"

namespace traindiff::formats {

bool looks_like_gguf(std::string_view head);
void read_gguf(const SourcePtr& file, CheckpointBuilder& builder);

}  // namespace traindiff::formats
