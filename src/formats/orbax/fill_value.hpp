#pragma once

#include <string>

#include "formats/support/json.hpp"

namespace traindiff::formats {

// The bytes of the element that stands wherever a zarr array has no chunk; null means zero. Throws
// Undecodable if they are not known to the bit.
std::string fill_element(const Json& fill, DType dtype);

}  // namespace traindiff::formats
