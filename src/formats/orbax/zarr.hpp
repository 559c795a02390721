#pragma once

#include <string>
#include <vector>

#include "formats/orbax/ocdbt.hpp"

// Arrays in the zarr format, versions 2 and 3.
namespace traindiff::formats {

// The prefix of each array's keys: its path and a slash, or nothing for an array at the root.
std::vector<std::string> zarr_arrays_in(const Store& store);

// Writers may omit a chunk that holds only the fill value. Where this one is known not to, a chunk
// that is missing is an error.
enum class Gaps : uint8_t {
  kNone,
  kWithFillValue,  // as TensorStore writes
  kAny,            // zarr-python also omits zeros where there is no fill value
};

Array read_zarr_array(const Store& store, const std::string& prefix, Gaps gaps);

// What users have noted on the groups and arrays, as scalars.
void add_zarr_attributes(const Store& store, CheckpointBuilder& builder);

}  // namespace traindiff::formats
