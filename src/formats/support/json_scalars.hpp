#pragma once

#include "formats/support/builder.hpp"
#include "formats/support/json.hpp"

namespace traindiff::formats {

// Adds every leaf as a scalar below `name`, spelled as a pickle's would be.
void add_json_scalars(CheckpointBuilder& builder, const Name& name, const Json& json);

}  // namespace traindiff::formats
