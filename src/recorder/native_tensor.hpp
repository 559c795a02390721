#pragma once

#include <traindiff/traindiff.h>

#include <cstddef>
#include <vector>

#include "cuda/device_array.hpp"
#include "recording/log_format.hpp"
#include "tensor/bytes.hpp"

namespace traindiff::recorder {

// A tensor that a program has described through the C API.
class NativeTensor {
 public:
  // Throws an Error that says what is wrong with the description.
  explicit NativeTensor(const traindiff_tensor& description);

  const Declaration& declaration() const { return declaration_; }

  bool is_on_device() const { return is_on_device_; }
  cuda::DeviceArray device_array() const;

  // The elements on the host in row-major order, copied into `scratch` if they do not lie so.
  const void* row_major(std::vector<std::byte>& scratch) const;
  void overwrite(Bytes row_major) const;

 private:
  Declaration declaration_;
  std::byte* data_ = nullptr;
  Strides strides_;
  bool is_on_device_ = false;
  void* stream_ = nullptr;
};

// Checks the parts that every declaration has.
Declaration checked_declaration(const char* name, int kind, const char* dtype, const int64_t* shape,
                                int ndim);

}  // namespace traindiff::recorder
