#include "formats/torch/quantized.hpp"

#include "tensor/layout.hpp"
#include "tensor/numbers.hpp"

namespace traindiff::formats {

Array dequantized(const Array& integers, Quantization quantization) {
  const auto axis = static_cast<uint64_t>(quantization.axis.value_or(0));
  if (encoding_of(integers.dtype).is_float() ||
      (quantization.axis && axis >= integers.shape.size())) {
    throw Error("its quantization is corrupt");
  }
  const uint64_t channels = quantization.axis ? integers.shape[axis] : 1;
  const uint64_t run = quantization.axis ? row_major_strides(integers.shape, 1)[axis] : 1;
  if (quantization.scales.size() != channels || quantization.zero_points.size() != channels) {
    throw Error("its scales do not fit its channels");
  }
  const auto convert = [=, dtype = integers.dtype, q = std::move(quantization)](
                           Bytes in, MutableBytes out, uint64_t first) {
    std::vector<float> numbers(out.size() / sizeof(float));
    decode_numbers(dtype, in, numbers.data());
    for (size_t i = 0; i < numbers.size(); ++i) {
      const uint64_t channel = channels == 1 ? 0 : (first + i) / run % channels;
      const float shifted = numbers[i] - static_cast<float>(q.zero_points[channel]);
      // PyTorch keeps a channel's scale in double precision, and a tensor's in single.
      const double scale = q.axis ? q.scales[channel] : static_cast<float>(q.scales[0]);
      store(&out[i * sizeof(float)], static_cast<float>(shifted * scale));
    }
  };
  return {DType::kFloat32, integers.shape,
          converted(integers.values, dtype_size(integers.dtype), sizeof(float), convert)};
}

std::vector<double> reals_of(const Array& array) {
  std::vector<double> reals(element_count(array.shape) * encoding_of(array.dtype).parts);
  decode_numbers(array.dtype, bytes_of(read_start(*array.values, array.values->size())),
                 reals.data());
  return reals;
}

}  // namespace traindiff::formats
