#pragma once

#include <span>
#include <string>

#include "base/files.hpp"
#include "recording/log_format.hpp"
#include "tensor/source.hpp"

namespace traindiff::recorder {

struct TensorValue {
  const Declaration* tensor;
  Digest digest;
  SourcePtr bytes;
};

// What comes before the values in a safetensors file whose names are the tensors' keys. A dtype
// that safetensors lacks is stored as flat bytes; the log has its true dtype and shape.
std::string header_of(std::span<const TensorValue> values);

void write_values(const fs::path& path, std::span<const TensorValue> values);

// In order, with little memory.
void for_each_piece(const Source& source, const std::function<void(Bytes)>& visit);

}  // namespace traindiff::recorder
