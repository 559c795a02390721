#include "experiment/minimise.hpp"

#include <algorithm>

namespace traindiff::experiment {

Choice smallest_with_effect(Choice candidates, size_t likely,
                            const std::function<bool(const Choice&)>& has_effect) {
  Choice needed;
  // The shortest prefix that has the effect, beside what is needed, ends with a needed member.
  do {
    size_t too_short = 0;
    size_t enough = candidates.size();
    while (enough - too_short > 1) {
      const size_t length =
          too_short < likely && likely < enough ? likely : (too_short + enough) / 2;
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

}  // namespace traindiff::experiment
