// Describes LibTorch tensors to the C API. Part of <traindiff/libtorch.hpp>.
#ifndef TRAINDIFF_LIBTORCH_TENSORS_HPP
#define TRAINDIFF_LIBTORCH_TENSORS_HPP

#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/types.h>
#include <traindiff/traindiff.h>

#include <string>
#include <string_view>
#include <unordered_map>

namespace traindiff::detail {

struct NamedTensor {
  std::string name;
  torch::Tensor tensor;
  traindiff_kind kind;
};

inline const char* dtype_name(at::ScalarType type) {
  static const std::unordered_map<std::string_view, const char*> kNames = {
      {"Bool", "bool"},
      {"Byte", "uint8"},
      {"Char", "int8"},
      {"Short", "int16"},
      {"Int", "int32"},
      {"Long", "int64"},
      {"UInt16", "uint16"},
      {"UInt32", "uint32"},
      {"UInt64", "uint64"},
      {"Half", "float16"},
      {"BFloat16", "bfloat16"},
      {"Float", "float32"},
      {"Double", "float64"},
      {"ComplexHalf", "complex32"},
      {"ComplexFloat", "complex64"},
      {"ComplexDouble", "complex128"},
      {"Float8_e4m3fn", "float8_e4m3fn"},
      {"Float8_e4m3fnuz", "float8_e4m3fnuz"},
      {"Float8_e5m2", "float8_e5m2"},
      {"Float8_e5m2fnuz", "float8_e5m2fnuz"},
      {"Float8_e8m0fnu", "float8_e8m0fnu"}};
  const auto found = kNames.find(c10::toString(type));
  return found == kNames.end() ? c10::toString(type) : found->second;
}

// Null where this LibTorch does not tell, so that the recorder waits for the whole device.
template <typename Stream>
auto cuda_handle(const Stream& stream, int /*preferred*/) -> decltype(stream.native_handle()) {
  void* handle = stream.native_handle();
  return handle != nullptr ? handle : reinterpret_cast<void*>(1);  // cudaStreamLegacy
}

inline void* cuda_handle(const c10::Stream& /*stream*/, long /*otherwise*/) { return nullptr; }

// Replaces the item's tensor by one that the recorder can read, and describes that.
inline traindiff_tensor describe(NamedTensor& item) {
  torch::Tensor& tensor = item.tensor;
  if (tensor.layout() != at::kStrided) tensor = tensor.to_dense();
  tensor = tensor.resolve_conj().resolve_neg();
  const bool on_cuda = tensor.is_cuda() && !at::detail::getCUDAHooks().hasROCM();
  if (!on_cuda) tensor = tensor.cpu();
  void* stream =
      on_cuda ? cuda_handle(c10::impl::VirtualGuardImpl(at::kCUDA).getStream(tensor.device()), 0)
              : nullptr;
  return {sizeof(traindiff_tensor),
          item.name.c_str(),
          dtype_name(tensor.scalar_type()),
          tensor.data_ptr(),
          tensor.sizes().data(),
          tensor.strides().data(),
          static_cast<int32_t>(tensor.dim()),
          item.kind,
          on_cuda ? TRAINDIFF_CUDA : TRAINDIFF_CPU,
          on_cuda ? static_cast<int32_t>(tensor.get_device()) : 0,
          stream};
}

}  // namespace traindiff::detail

#endif
