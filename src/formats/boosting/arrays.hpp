#pragma once

#include "formats/support/builder.hpp"

namespace traindiff::formats {

// A tree's numbers, from the bytes that hold them.
inline void add_numbers(CheckpointBuilder& builder, const Name& name, DType dtype,
                        std::string bytes) {
  const Shape shape = {static_cast<int64_t>(bytes.size() / dtype_size(dtype))};
  builder.add_tensor(name, [&] { return Array{dtype, shape, memory_source(std::move(bytes))}; });
}

}  // namespace traindiff::formats
