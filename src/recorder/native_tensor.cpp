#include "recorder/native_tensor.hpp"

#include "base/error.hpp"
#include "cuda/devices.hpp"

namespace traindiff::recorder {
namespace {

constexpr int kMostAxes = 64;

}  // namespace

Declaration checked_declaration(const char* name, int kind, const char* dtype, const int64_t* shape,
                                int ndim) {
  if (name == nullptr) throw Error("a tensor has no name");
  const auto refuse = [&](const std::string& why) {
    throw Error("tensor " + (name + (" " + why)));
  };
  const std::optional<DType> known = dtype_named(dtype != nullptr ? dtype : "");
  if (!known) refuse("has an unknown dtype; use a name such as float32");
  if (kind < 0 || kind >= static_cast<int>(Kind::kFile)) refuse("has an unknown kind");
  if (ndim < 0 || ndim > kMostAxes || (ndim > 0 && shape == nullptr)) refuse("has no valid shape");
  Declaration declaration{name, static_cast<Kind>(kind), *known, Shape(shape, shape + ndim)};
  auto bytes = static_cast<int64_t>(dtype_size(*known));
  for (const int64_t extent : declaration.shape) {
    if (extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes)) refuse("has no valid shape");
  }
  return declaration;
}

NativeTensor::NativeTensor(const traindiff_tensor& description) {
  // A program built with the first header has no field for a stream.
  if (description.struct_size < offsetof(traindiff_tensor, stream)) {
    throw Error("set a tensor's struct_size to sizeof(traindiff_tensor)");
  }
  if (description.struct_size > offsetof(traindiff_tensor, stream)) stream_ = description.stream;
  declaration_ = checked_declaration(description.name, description.kind, description.dtype,
                                     description.shape, description.ndim);
  data_ = static_cast<std::byte*>(description.data);
  strides_ = Strides(dtype_size(declaration_.dtype), declaration_.shape, description.strides);
  is_on_device_ = description.device == TRAINDIFF_CUDA;
  if (!is_on_device_ && description.device != TRAINDIFF_CPU) {
    throw Error("tensor " + declaration_.name +
                " is on an unknown device; pass a copy on the host");
  }
  if (data_ == nullptr && strides_.size() > 0) {
    throw Error("tensor " + declaration_.name + " has no data");
  }
}

cuda::DeviceArray NativeTensor::device_array() const {
  return {reinterpret_cast<uintptr_t>(data_), strides_, reinterpret_cast<uintptr_t>(stream_)};
}

const void* NativeTensor::row_major(std::vector<std::byte>& scratch) const {
  if (is_on_device_) return (scratch = cuda::row_major(device_array())).data();
  if (strides_.is_row_major()) return data_;
  scratch.resize(strides_.size());
  strides_.gather(data_, scratch.data());
  return scratch.data();
}

void NativeTensor::overwrite(Bytes row_major) const {
  if (row_major.size() != strides_.size()) {
    throw Error("tensor " + declaration_.name + " cannot take values of another size");
  }
  if (is_on_device_) return cuda::overwrite(device_array(), row_major);
  strides_.scatter(row_major.data(), data_);
}

}  // namespace traindiff::recorder
