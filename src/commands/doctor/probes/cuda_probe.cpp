// traindiff-cuda-probe device | atomics | gemm STREAMS fp32|tf32 plain|pool|managed|slice
#include <cublas_v2.h>

#include "commands/doctor/probes/atomic_sums.hpp"
#include "commands/doctor/probes/device.hpp"

namespace traindiff::commands::probe {
namespace {

using probe::check;

void check(cublasStatus_t result, const char* call) {
  if (result != CUBLAS_STATUS_SUCCESS) fail(call, cublasGetStatusString(result));
}

void probe_atomics() {
  constexpr unsigned kValues = 1U << 20U;
  constexpr unsigned kSums = 61;
  const DeviceFloats values(noise(kValues, 1));
  const DeviceFloats sums(noise(kSums, 2));
  Results results;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    sums.fill_bytes(0);
    CHECKED(launch_atomic_sums(values.data(), kValues, sums.data(), kSums));
    results.add(sums.read());
  }
  results.print();
}

// One handle serves all the streams. A long inner dimension makes cuBLAS split the sum, which is
// what its workspace is for.
void probe_gemm(int stream_count, bool tf32, const std::string& allocator) {
  constexpr int kSide = 96;
  constexpr int kInner = 32768;
  const DeviceFloats a(noise(kSide * kInner, 1), allocator);
  const DeviceFloats b(noise(kInner * kSide, 2), allocator);
  std::vector<std::pair<cudaStream_t, DeviceFloats>> products;
  for (int i = 0; i < stream_count; ++i) {
    cudaStream_t stream = nullptr;
    CHECKED(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    products.emplace_back(stream, DeviceFloats(noise(kSide * kSide, 3), allocator));
  }
  cublasHandle_t handle = nullptr;
  CHECKED(cublasCreate(&handle));
  CHECKED(cublasSetMathMode(handle, tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH));
  const float one = 1;
  const float zero = 0;
  Results results;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    for (const auto& [stream, product] : products) product.spoil();
    for (const auto& [stream, product] : products) {
      CHECKED(cublasSetStream(handle, stream));
      CHECKED(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, kSide, kSide, kInner, &one, a.data(),
                          kSide, b.data(), kInner, &zero, product.data(), kSide));
    }
    for (const auto& [stream, product] : products) results.add(product.read());
  }
  CHECKED(cublasDestroy(handle));
  results.print();
}

// A copy there and back, which shows that the device can be used, and names it.
void probe_device() {
  cudaDeviceProp properties{};
  CHECKED(cudaGetDeviceProperties(&properties, 0));
  int cublas = 0;
  int cublas_minor = 0;
  CHECKED(cublasGetProperty(MAJOR_VERSION, &cublas));
  CHECKED(cublasGetProperty(MINOR_VERSION, &cublas_minor));
  Results results;
  results.add(DeviceFloats(noise(1024, 1)).read());
  results.print("", std::string(properties.name) + ", " +
                        std::to_string(properties.multiProcessorCount) + " SMs, with cuBLAS " +
                        std::to_string(cublas) + "." + std::to_string(cublas_minor));
}

void probe_cuda(const Words& words) {
  need_a_device();
  if (words[0] == "device") return probe_device();
  if (words[0] == "atomics") return probe_atomics();
  probe_gemm(std::stoi(words.at(1)), words.at(2) == "tf32", words.at(3));
}

}  // namespace
}  // namespace traindiff::commands::probe

int main(int argc, char** argv) {
  return traindiff::commands::probe::run(argc, argv, traindiff::commands::probe::probe_cuda);
}
