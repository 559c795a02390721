// Records the same tensors, of every class of length, alignment and strides, from host memory or
// from a device. It runs on whichever libcuda.so.1 it finds: a real one, or the fake.
//
//   device_training host|device|stream [flip|stray|reseed]
//
// `device` tells the recorder no stream, and `stream` its own. `flip` changes one bit from step 2
// on, `stray` gives a tensor a shape that reaches beyond its memory, and `reseed` changes step 0.
#include <dlfcn.h>
#include <traindiff/traindiff.h>

#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

namespace {

constexpr size_t kBytes = 1U << 20U;

template <typename... Arguments>
void cuda(const char* symbol, Arguments... arguments) {
  static void* const driver = ::dlopen("libcuda.so.1", RTLD_LAZY);
  void* function = driver != nullptr ? ::dlsym(driver, symbol) : nullptr;
  const int result =
      function != nullptr ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : -1;
  if (result == 0) return;
  std::fprintf(stderr, "%s gave %d\n", symbol, result);
  std::exit(3);
}

class Arena {
 public:
  explicit Arena(const std::string& place) : on_device_(place != "host") {
    if (!on_device_) return;
    int device = 0;
    cuda("cuInit", 0U);
    cuda("cuDeviceGet", &device, 0);
    cuda("cuDevicePrimaryCtxRetain", &context_, device);
    cuda("cuCtxPushCurrent_v2", context_);
    cuda("cuMemAlloc_v2", &device_memory_, kBytes);
    cuda("cuStreamCreate", &stream_, 1U);  // non-blocking
    cuda("cuCtxPopCurrent_v2", &context_);
    if (place == "stream") told_stream_ = stream_;
  }

  // The copy is not waited for: that is the recorder's job.
  void fill(int step, bool flip) {
    std::mt19937 random(step);
    for (unsigned char& byte : host_) byte = random() & 0x3FU;  // never NaN
    if (flip) host_.back() ^= 1U;
    if (!on_device_) return;
    cuda("cuCtxPushCurrent_v2", context_);
    cuda("cuMemcpyHtoDAsync_v2", device_memory_, host_.data(), kBytes, stream_);
    cuda("cuCtxPopCurrent_v2", &context_);
  }

  void track(const std::string& name, const char* dtype, size_t offset, std::vector<int64_t> shape,
             std::vector<int64_t> strides = {}, traindiff_kind kind = TRAINDIFF_PARAMETER) {
    const traindiff_tensor tensor{.struct_size = sizeof tensor,
                                  .name = name.c_str(),
                                  .dtype = dtype,
                                  .data = (on_device_ ? device_memory_ : host_.data()) + offset,
                                  .shape = shape.data(),
                                  .strides = strides.empty() ? nullptr : strides.data(),
                                  .ndim = static_cast<int32_t>(shape.size()),
                                  .kind = kind,
                                  .device = on_device_ ? TRAINDIFF_CUDA : TRAINDIFF_CPU,
                                  .stream = told_stream_};
    traindiff_register(&tensor);
  }

 private:
  bool on_device_;
  std::vector<unsigned char> host_ = std::vector<unsigned char>(kBytes);
  unsigned char* device_memory_ = nullptr;
  void* context_ = nullptr;
  void* stream_ = nullptr;
  void* told_stream_ = nullptr;
};

}  // namespace

int main(int argc, char** argv) {
  Arena arena(argc > 1 ? argv[1] : "host");
  const std::string fault = argc > 2 ? argv[2] : "";
  for (const int size : {0, 2, 7, 12, 100, 200, 241, 1024, 3001, 16384, 70000}) {
    for (const int offset : {0, 1, 2, 4, 8, 13}) {
      arena.track(std::to_string(size) + "+" + std::to_string(offset), "uint8", offset, {size});
    }
  }
  arena.track("whole", "float32", 0, {int64_t{kBytes} / (fault == "stray" ? 1 : 4)});
  arena.track("transposed", "float16", 2, {120, 300}, {1, 120});
  arena.track("channels_last", "float32", 0, {16, 32, 3, 3}, {288, 1, 96, 32});
  arena.track("reversed", "float64", 80000, {9000}, {-1});
  arena.track("broadcast", "complex128", 16, {50, 40}, {0, 2});
  arena.track("five_axes", "int16", 0, {3, 3, 3, 3, 3}, {1, 4, 16, 64, 256});
  arena.track("loss", "float32", 64, {}, {}, TRAINDIFF_LOSS);

  arena.fill(fault == "reseed" ? 9 : 0, false);
  traindiff_begin();
  for (int step = 1; step <= 3; ++step) {
    arena.fill(step, fault == "flip" && step >= 2);
    if (traindiff_end_step() == TRAINDIFF_STOP) break;
  }
  traindiff_finish();
}
