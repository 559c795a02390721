#pragma once

#include <span>

#include "base/files.hpp"
#include "recorder/hashing.hpp"
#include "recording/log_format.hpp"

namespace traindiff::recorder {

struct TensorValue {
  const Declaration* tensor;
  Bytes bytes;
};

// Writes a safetensors file whose names are the tensors' keys. A dtype that safetensors lacks is
// stored as flat bytes; the log has its true dtype and shape.
void write_values(const fs::path& path, std::span<const TensorValue> values);

}  // namespace traindiff::recorder
