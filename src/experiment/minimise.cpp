#include "experiment/minimise.hpp"

#include <algorithm>
#include <cmath>

namespace traindiff::experiment {
namespace {

// `between` gives the length of prefix to try next.
Choice search(Choice candidates, const std::function<size_t(size_t, size_t)>& between,
              const std::function<bool(const Choice&)>& has_effect) {
  Choice needed;
  // The shortest prefix that has the effect, beside what is needed, ends with a needed member.
  do {
    size_t too_short = 0;
    size_t enough = candidates.size();
    while (enough - too_short > 1) {
      const size_t length = between(too_short, enough);
      Choice choice = needed;
      choice.insert(choice.end(), candidates.begin(),
                    candidates.begin() + static_cast<long>(length));
      (has_effect(choice) ? enough : too_short) = length;
    }
    needed.insert(needed.begin(), candidates[enough - 1]);
    candidates.resize(enough - 1);
  } while (!candidates.empty() && !has_effect(needed));

  // Changes that cancel each other can leave a member that only the longer prefixes needed.
  for (size_t i = needed.size(); needed.size() > 1 && i-- > 0;) {
    Choice without = needed;
    without.erase(without.begin() + static_cast<long>(i));
    if (has_effect(without)) needed = without;
  }
  return needed;
}

}  // namespace

Choice smallest_with_effect(Choice candidates, size_t likely,
                            const std::function<bool(const Choice&)>& has_effect) {
  const auto between = [&](size_t too_short, size_t enough) {
    return too_short < likely && likely < enough ? likely : (too_short + enough) / 2;
  };
  return search(std::move(candidates), between, has_effect);
}

Choice smallest_with_effect(Choice candidates, const std::vector<double>& chances,
                            const std::function<bool(const Choice&)>& has_effect) {
  std::vector<double> sums = {0};
  for (const double chance : chances) sums.push_back(sums.back() + chance);
  const auto between = [&](size_t too_short, size_t enough) {
    const double half = (sums[too_short] + sums[enough]) / 2;
    size_t best = too_short + 1;
    while (best + 1 < enough && std::abs(sums[best + 1] - half) < std::abs(sums[best] - half))
      ++best;
    return best;
  };
  return search(std::move(candidates), between, has_effect);
}

}  // namespace traindiff::experiment
