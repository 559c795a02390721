#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace traindiff::inline tensor {

// What a tensor is to the training, in the order in which a step computes them. Recordings and
// the C API use these numbers.
enum class Kind : uint8_t {
  kGenerator = 0,
  kBatch = 1,
  kActivation = 2,
  kLoss = 3,
  kGradient = 4,
  kParameter = 5,
  kBuffer = 6,
  kOptimizer = 7,
  kFile = 8,
  kOutput = 9,  // of a forward pass that trains nothing
};

inline constexpr std::array<std::string_view, 10> kKindNames = {
    "generator", "batch",  "activation", "loss", "gradient",
    "parameter", "buffer", "optimizer",  "file", "output"};

constexpr std::string_view kind_name(Kind kind) { return kKindNames[static_cast<size_t>(kind)]; }

// Generators and batches are evidence: they explain a verdict and never decide it.
constexpr bool is_training_state(Kind kind) { return kind > Kind::kBatch; }

}  // namespace traindiff::inline tensor
