#pragma once

#include <optional>

#include "recording/recording.hpp"

namespace traindiff {

// 0 if `rerun` agrees with `reference`, and equal for reruns that left it alike. Nothing where no
// verdict is possible.
std::optional<uint64_t> departure_of(const Recording& reference, const Recording& rerun);

// As `departure_of(...) == 0`, for a rerun that may have been stopped where it left another run.
bool agrees_so_far(const Recording& reference, const Recording& rerun);

}  // namespace traindiff
