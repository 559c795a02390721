#include "report/report.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace traindiff {

std::string_view verdict_name(Verdict verdict) {
  constexpr std::array<std::string_view, 6> kNames = {"identical",    "close", "different",
                                                      "inconclusive", "error", ""};
  return kNames[static_cast<size_t>(verdict)];
}

void make_inconclusive(Report& report, std::string reason, std::string headline) {
  report.verdict = Verdict::kInconclusive;
  report.headline = std::move(headline);
  report.error = std::move(reason);
}

int exit_status(Verdict verdict) {
  if (verdict == Verdict::kIdentical || verdict == Verdict::kClose || verdict == Verdict::kNone)
    return 0;
  return verdict == Verdict::kDifferent ? 1 : 2;
}

bool deviates_more(const TensorRow& left, const TensorRow& right) {
  if (!left.deviation || !right.deviation) return left.deviation && !right.deviation;
  if (std::isnan(right.deviation->max_abs)) return false;
  return std::isnan(left.deviation->max_abs) || left.deviation->max_abs > right.deviation->max_abs;
}

const TensorRow* worst_row(const std::vector<TensorRow>& rows) {
  const auto worst = std::min_element(rows.begin(), rows.end(), deviates_more);
  return worst != rows.end() && worst->deviation ? &*worst : nullptr;
}

void update_max_abs(Report& report) {
  if (const TensorRow* worst = worst_row(report.differing)) {
    report.max_abs = worst->deviation->max_abs;
  } else {
    report.max_abs = report.differing.empty() ? std::optional(0.0) : std::nullopt;
  }
}

}  // namespace traindiff
