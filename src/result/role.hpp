#pragma once

#include <cstdint>

namespace traindiff::inline result {

// What a compared value is to the training. In the order in which a step computes them.
enum class Role : uint8_t {
  kLayerInput,
  kLayerOutput,
  kLoss,
  kGradient,
  kUpdate,
  kWeights,
  kBuffer,
  kOptimizer,
  kLogged,
  // These only show where a fault lies, and are not judged.
  kLayerGradient,
  kRawGradient,  // as the last backward pass of a step left it
};

}  // namespace traindiff::inline result
