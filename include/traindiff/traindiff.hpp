// The C API for C++ programs that keep their tensors in plain arrays.
//
//   traindiff::Recorder recorder;
//   recorder.track("weights", weights, {rows, columns});
//   recorder.begin();
//   while (...) { ...update...; if (!recorder.step(loss)) break; }
#ifndef TRAINDIFF_TRAINDIFF_HPP
#define TRAINDIFF_TRAINDIFF_HPP

#include <traindiff/traindiff.h>

#include <complex>
#include <cstdint>
#include <exception>
#include <iterator>
#include <string>
#include <type_traits>
#include <vector>

namespace traindiff {

template <typename T>
std::string dtype_of() {
  const std::string bits = std::to_string(8 * sizeof(T));
  if constexpr (std::is_same_v<T, bool>) {
    return "bool";
  } else if constexpr (std::is_integral_v<T>) {
    return (std::is_signed_v<T> ? "int" : "uint") + bits;
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return "float" + bits;
  } else {
    static_assert(std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>,
                  "use traindiff_register for other element types");
    return "complex" + bits;
  }
}

// Takes the final state when it is destroyed, so declare it after the arrays that it tracks.
class Recorder {
 public:
  Recorder() = default;
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() {
    if (std::uncaught_exceptions() > exceptions_) traindiff_fail("an exception ended the training");
    traindiff_finish();
  }

  // `values` is any contiguous container; it must not move afterwards. Flat without a `shape`.
  template <typename Container>
  void track(const std::string& name, Container& values, std::vector<int64_t> shape = {},
             traindiff_kind kind = TRAINDIFF_PARAMETER) {
    const auto size = static_cast<int64_t>(std::size(values));
    if (shape.empty()) shape = {size};
    int64_t elements = 1;
    for (const int64_t extent : shape) elements *= extent;
    if (elements != size) {
      return traindiff_fail(("the shape given for " + name + " does not match its size").c_str());
    }
    const std::string dtype = dtype_of<std::remove_pointer_t<decltype(std::data(values))>>();
    traindiff_tensor tensor{};
    tensor.struct_size = sizeof tensor;
    tensor.name = name.c_str();
    tensor.dtype = dtype.c_str();
    tensor.data = std::data(values);
    tensor.shape = shape.data();
    tensor.ndim = static_cast<int32_t>(shape.size());
    tensor.kind = kind;
    traindiff_register(&tensor);
  }

  // A value of your own to compare, such as an evaluation loss.
  void log(const std::string& name, double value) { traindiff_log_scalar(name.c_str(), value); }

  void begin() { traindiff_begin(); }

  // False when the launcher wants the training to stop.
  bool step(double loss) { return traindiff_step(loss) != TRAINDIFF_STOP; }
  bool step() { return traindiff_end_step() != TRAINDIFF_STOP; }

 private:
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace traindiff

#endif
