#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace traindiff::experiment {

enum class Stand : uint8_t { kBefore, kAfter, kUntestable };

// Two places in a row of releases. Once it has been narrowed, all between them are untestable.
struct Boundary {
  size_t before = 0;
  size_t after = 0;
};

// Bisects, and skips as `git bisect` does. Its two ends are taken on trust. If `stand_of` throws,
// `boundary` holds what is known.
void narrow(Boundary& boundary, const std::function<Stand(size_t)>& stand_of);

}  // namespace traindiff::experiment
