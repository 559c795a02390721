#include "result/verdict.hpp"

namespace traindiff::inline result {

void Facts::add(const Facts& part) {
  compared |= part.compared;
  differs |= part.differs;
  is_close |= part.is_close;
  doubts.add(part.doubts);
}

Verdict decide(const Facts& facts) {
  if (facts.differs) return Verdict::kDifferent;
  if (!facts.compared || !facts.doubts.empty()) return Verdict::kInconclusive;
  return facts.is_close ? Verdict::kClose : Verdict::kIdentical;
}

}  // namespace traindiff::inline result
