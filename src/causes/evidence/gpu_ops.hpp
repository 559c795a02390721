#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "recording/recording.hpp"

namespace traindiff::causes {

// A PyTorch op whose CUDA kernel can add in a varying order.
struct GpuOp {
  enum Remedy : uint8_t {
    kDeterministicMode,
    kCudnnSwitch,  // or deterministic mode
    kStrictMode,   // not with warn_only
    kOwnOption,    // of the library that the op is from
    kNone,         // deterministic mode refuses it, in some versions at least
  };

  std::string_view node;  // how its autograd node's name starts
  std::string_view name;
  Remedy remedy;
  bool varies_forward = false;  // and not just in the backward pass
  std::string_view detail;
  std::string_view mended_by;  // the versions whose deterministic mode has a kernel for it
};

// Whether a backward pass on a GPU had a node whose name starts so.
bool has_gpu_node(const Recording& run, std::string_view prefix);

// Those that the run differentiated, the most telling first.
std::vector<GpuOp> varying_gpu_ops(const Recording& run);

// Their names, and those of the few ops that can vary on a CPU with several threads.
std::vector<std::string> ops_needing_deterministic_mode(const Recording& run);

}  // namespace traindiff::causes
