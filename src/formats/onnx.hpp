#pragma once

#include "formats/support/builder.hpp"

namespace traindiff::formats {

bool looks_like_onnx(std::string_view head);

// The initializers are the tensors; those inside nodes, such as constants, are attributes.
void read_onnx(const SourcePtr& file, CheckpointBuilder& builder);

}  // namespace traindiff::formats
