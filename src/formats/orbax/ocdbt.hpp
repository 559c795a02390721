#pragma once

#include <functional>
#include <map>
#include <string>

#include "formats/support/builder.hpp"

namespace traindiff::formats {

// Keys such as "params.kernel/0.0", each with a way to open its value.
using Store = std::map<std::string, std::function<SourcePtr()>>;

// TensorStore's OCDBT database in the builder's folder, at its latest version.
Store read_ocdbt(CheckpointBuilder& builder);

inline constexpr const char* kOcdbtManifest = "manifest.ocdbt";

}  // namespace traindiff::formats
