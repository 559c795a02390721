#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tensor/digest.hpp"
#include "tensor/dtype.hpp"
#include "tensor/source.hpp"

namespace traindiff::inline tensor {

// Cheap to copy, and it keeps its file open. The values are read when they are needed.
struct Tensor {
  std::string name;
  DType dtype = DType::kFloat32;
  Shape shape;
  SourcePtr values;                           // row-major and little-endian
  std::optional<Digest> stored_digest;        // in place of `values`, from a hash list
  std::shared_ptr<const std::string> origin;  // the checkpoint's path, for messages
};

// Told the fraction of the work that is done. Calls come from any thread, one at a time.
using Progress = std::function<void(double fraction)>;

// The bytes as one flat tensor.
Tensor tensor_of_bytes(SourcePtr bytes, std::string name = {});

uint64_t byte_size(const Tensor& tensor);

Digest digest_of(const Tensor& tensor);
std::vector<Digest> digests_of(std::span<const Tensor* const> tensors,
                               const Progress& progress = {});

}  // namespace traindiff::inline tensor
