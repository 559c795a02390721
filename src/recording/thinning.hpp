#pragma once

#include <cstdint>

#include "tensor/kind.hpp"

// What --every N leaves out of a recording.
namespace traindiff::inline recording {

// The first update is always kept: most faults show there.
constexpr bool is_thinned(int64_t step, int64_t every) {
  return every > 1 && step > 1 && step % every != 0;
}

// These few digests cost nothing, and the loss still tells at which step two runs part.
// Activations are the values that a script logs.
constexpr bool outlasts_thinning(Kind kind) {
  return kind == Kind::kLoss || kind == Kind::kActivation || kind == Kind::kOutput ||
         !is_training_state(kind);
}

}  // namespace traindiff::inline recording
