#pragma once

#include "formats/support/builder.hpp"

// The text that LightGBM's `save_model` writes.
namespace traindiff::formats {

bool looks_like_lightgbm(std::string_view head);
void read_lightgbm(const SourcePtr& file, CheckpointBuilder& builder);

}  // namespace traindiff::formats
