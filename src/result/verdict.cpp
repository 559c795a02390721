#include "result/verdict.hpp"

namespace traindiff {

void Facts::add(const Facts& part) {
  compared |= part.compared;
  differs |= part.differs;
  is_close |= part.is_close;
  doubts.insert(doubts.end(), part.doubts.begin(), part.doubts.end());
}

Verdict decide(const Facts& facts) {
  if (facts.differs) return Verdict::kDifferent;
  if (!facts.compared || !facts.doubts.empty()) return Verdict::kInconclusive;
  return facts.is_close ? Verdict::kClose : Verdict::kIdentical;
}

}  // namespace traindiff
