#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace traindiff::experiment {

using Choice = std::vector<size_t>;

// A subset of `candidates` for which `has_effect` holds and from which no member can be dropped,
// in about log2(n) questions for each member. It must hold for all of them and not for none.
// The first `likely` candidates are asked about first.
Choice smallest_with_effect(Choice candidates, size_t likely,
                            const std::function<bool(const Choice&)>& has_effect);

// The same where each candidate has a chance of being needed. Each question halves their sum.
Choice smallest_with_effect(Choice candidates, const std::vector<double>& chances,
                            const std::function<bool(const Choice&)>& has_effect);

}  // namespace traindiff::experiment
