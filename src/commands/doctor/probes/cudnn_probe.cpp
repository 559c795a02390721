// traindiff-cudnn-probe forward|data|filter algorithm NUMBER | limit BYTES
//
// Runs one convolution with the algorithm of that number, or with the first in cuDNN's ranking
// whose workspace fits the limit, which is how frameworks choose.
#include <cudnn.h>

#include "commands/doctor/probes/device.hpp"

namespace traindiff::commands::probe {
namespace {

using probe::check;

void check(cudnnStatus_t result, const char* call) {
  if (result != CUDNN_STATUS_SUCCESS) fail(call, cudnnGetErrorString(result));
}

// cuDNN 9 tells kinds of NOT_SUPPORTED apart, from 3000 on; in cuDNN 8 there is only one.
bool is_unsupported(cudnnStatus_t result) {
  return result == CUDNN_STATUS_NOT_SUPPORTED || result / 1000 == 3;
}

constexpr int kImages = 32;
constexpr int kInputs = 32;
constexpr int kOutputs = 64;
constexpr int kSide = 28;
constexpr int kWindow = 3;
constexpr float kOne = 1;
constexpr float kZero = 0;

cudnnTensorDescriptor_t describe_images(int channels) {
  cudnnTensorDescriptor_t images = nullptr;
  CHECKED(cudnnCreateTensorDescriptor(&images));
  CHECKED(cudnnSetTensor4dDescriptor(images, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, kImages, channels,
                                     kSide, kSide));
  return images;
}

// y = x * w. A backward pass reads y as the gradient, and writes its own over x or w.
struct Problem {
  Problem() {
    CHECKED(cudnnCreate(&handle));
    CHECKED(cudnnCreateFilterDescriptor(&w_shape));
    CHECKED(cudnnSetFilter4dDescriptor(w_shape, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, kOutputs,
                                       kInputs, kWindow, kWindow));
    CHECKED(cudnnCreateConvolutionDescriptor(&convolution));
    CHECKED(cudnnSetConvolution2dDescriptor(convolution, kWindow / 2, kWindow / 2, 1, 1, 1, 1,
                                            CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
  }

  cudnnHandle_t handle = nullptr;
  cudnnConvolutionDescriptor_t convolution = nullptr;
  cudnnTensorDescriptor_t x_shape = describe_images(kInputs);
  cudnnTensorDescriptor_t y_shape = describe_images(kOutputs);
  cudnnFilterDescriptor_t w_shape = nullptr;
  DeviceFloats x{noise(kImages * kInputs * kSide * kSide, 1)};
  DeviceFloats y{noise(kImages * kOutputs * kSide * kSide, 2)};
  DeviceFloats w{noise(kOutputs * kInputs * kWindow * kWindow, 3)};
};

struct Forward : Problem {
  using Ranked = cudnnConvolutionFwdAlgoPerf_t;

  const DeviceFloats& output() const { return y; }
  cudnnStatus_t count(int* most) const {
    return cudnnGetConvolutionForwardAlgorithmMaxCount(handle, most);
  }
  cudnnStatus_t rank(int most, int* found, Ranked* ranking) const {
    return cudnnGetConvolutionForwardAlgorithm_v7(handle, x_shape, w_shape, convolution, y_shape,
                                                  most, found, ranking);
  }
  cudnnStatus_t measure_workspace(const Ranked& choice, size_t* bytes) const {
    return cudnnGetConvolutionForwardWorkspaceSize(handle, x_shape, w_shape, convolution, y_shape,
                                                   choice.algo, bytes);
  }
  cudnnStatus_t convolve(const Ranked& choice, void* workspace, size_t bytes) const {
    return cudnnConvolutionForward(handle, &kOne, x_shape, x.data(), w_shape, w.data(), convolution,
                                   choice.algo, workspace, bytes, &kZero, y_shape, y.data());
  }
};

struct BackwardData : Problem {
  using Ranked = cudnnConvolutionBwdDataAlgoPerf_t;

  const DeviceFloats& output() const { return x; }
  cudnnStatus_t count(int* most) const {
    return cudnnGetConvolutionBackwardDataAlgorithmMaxCount(handle, most);
  }
  cudnnStatus_t rank(int most, int* found, Ranked* ranking) const {
    return cudnnGetConvolutionBackwardDataAlgorithm_v7(handle, w_shape, y_shape, convolution,
                                                       x_shape, most, found, ranking);
  }
  cudnnStatus_t measure_workspace(const Ranked& choice, size_t* bytes) const {
    return cudnnGetConvolutionBackwardDataWorkspaceSize(handle, w_shape, y_shape, convolution,
                                                        x_shape, choice.algo, bytes);
  }
  cudnnStatus_t convolve(const Ranked& choice, void* workspace, size_t bytes) const {
    return cudnnConvolutionBackwardData(handle, &kOne, w_shape, w.data(), y_shape, y.data(),
                                        convolution, choice.algo, workspace, bytes, &kZero, x_shape,
                                        x.data());
  }
};

struct BackwardFilter : Problem {
  using Ranked = cudnnConvolutionBwdFilterAlgoPerf_t;

  const DeviceFloats& output() const { return w; }
  cudnnStatus_t count(int* most) const {
    return cudnnGetConvolutionBackwardFilterAlgorithmMaxCount(handle, most);
  }
  cudnnStatus_t rank(int most, int* found, Ranked* ranking) const {
    return cudnnGetConvolutionBackwardFilterAlgorithm_v7(handle, x_shape, y_shape, convolution,
                                                         w_shape, most, found, ranking);
  }
  cudnnStatus_t measure_workspace(const Ranked& choice, size_t* bytes) const {
    return cudnnGetConvolutionBackwardFilterWorkspaceSize(handle, x_shape, y_shape, convolution,
                                                          w_shape, choice.algo, bytes);
  }
  cudnnStatus_t convolve(const Ranked& choice, void* workspace, size_t bytes) const {
    return cudnnConvolutionBackwardFilter(handle, &kOne, x_shape, x.data(), y_shape, y.data(),
                                          convolution, choice.algo, workspace, bytes, &kZero,
                                          w_shape, w.data());
  }
};

template <typename Pass>
void repeat_with(const Pass& pass, const typename Pass::Ranked& choice, size_t bytes) {
  void* workspace = allocate(bytes, "plain");
  Results results;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    pass.output().spoil();
    const cudnnStatus_t result = pass.convolve(choice, workspace, bytes);
    if (is_unsupported(result)) throw Unavailable("cuDNN does not offer it for this convolution");
    check(result, "the convolution");
    results.add(pass.output().read());
  }
  results.print(choice.determinism == CUDNN_DETERMINISTIC ? "repeats" : "may vary",
                "#" + std::to_string(choice.algo) + ", " +
                    std::to_string((bytes + (1U << 20U) - 1) >> 20U) + " MiB");
}

template <typename Pass>
void probe_pass(const Pass& pass, bool by_limit, uint64_t number) {
  int count = 0;
  CHECKED(pass.count(&count));
  std::vector<typename Pass::Ranked> ranking(count);
  CHECKED(pass.rank(count, &count, ranking.data()));
  ranking.resize(count);
  for (const auto& choice : ranking) {
    if (choice.status != CUDNN_STATUS_SUCCESS || (!by_limit && choice.algo != number)) continue;
    CHECKED(cudnnSetConvolutionMathType(pass.convolution, choice.mathType));
    size_t bytes = 0;
    const cudnnStatus_t result = pass.measure_workspace(choice, &bytes);
    if (is_unsupported(result)) continue;
    check(result, "the size of the workspace");
    if (!by_limit || bytes <= number) return repeat_with(pass, choice, bytes);
  }
  throw Unavailable(by_limit ? "no algorithm fits"
                             : "cuDNN does not offer it for this convolution");
}

void probe_cudnn(const Words& words) {
  need_a_device();
  const bool by_limit = words.at(1) == "limit";
  const uint64_t number = std::stoull(words.at(2));
  if (words[0] == "forward") return probe_pass(Forward(), by_limit, number);
  if (words[0] == "data") return probe_pass(BackwardData(), by_limit, number);
  probe_pass(BackwardFilter(), by_limit, number);
}

}  // namespace
}  // namespace traindiff::commands::probe

int main(int argc, char** argv) {
  return traindiff::commands::probe::run(argc, argv, traindiff::commands::probe::probe_cudnn);
}
