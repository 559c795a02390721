#pragma once

#include <optional>

#include "recording/recording.hpp"
#include "result/report.hpp"

namespace traindiff::compare {

// What to make of saved values that differ, and may or may not be bookkeeping. They stand in the
// way of "identical", but not of experiments on a difference that is certain.
enum class Doubtful : uint8_t { kNoVerdict, kExcused };

// 0 if `rerun` agrees with `reference`, and equal for reruns that left it alike. Nothing where no
// verdict is possible.
std::optional<uint64_t> departure_of(const Recording& reference, const Recording& rerun,
                                     Doubtful doubtful);

inline constexpr int64_t kAtTheEnd = INT64_MAX;

// The first step at which two runs differ, or kAtTheEnd where only what they leave does. Nothing if
// they agree; if either `is_cut` short, as far as both went.
std::optional<int64_t> parting_of(const Recording& a, const Recording& b, bool is_cut);

// Whether all that keeps two runs from being called identical is a NaN that both have.
bool is_equal_but_nan(const Report& report);

// Whether it agrees, for an experiment that may have been stopped where it left another run.
bool agrees_so_far(const Recording& reference, const Recording& rerun);

}  // namespace traindiff::compare
