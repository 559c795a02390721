#include "result/report.hpp"

#include <algorithm>
#include <cmath>

namespace traindiff::inline result {

finding::Scope scope_of(const Report& report) {
  return {report.profile,         report.rests_on_our_seed, report.steps.value_or(0),
          report.tensors,         report.elements,          report.files,
          report.steps_are_passes};
}

void conclude(Report& report) {
  report.verdict = decide(report.facts);
  const bool has_reason = report.verdict == Verdict::kInconclusive && !report.facts.doubts.empty();
  report.reason = has_reason ? report.facts.doubts.front() : Finding();
}

void conclude_different(Report& report) {
  report.warnings.add(report.reason);
  report.facts.differs = true;
  conclude(report);
}

void add_scalar_facts(const ScalarRow& row, Facts& facts) {
  facts.differs |= row.outcome == ScalarRow::Outcome::kCounts;
  facts.is_close |= row.outcome == ScalarRow::Outcome::kClose;
  if (row.outcome == ScalarRow::Outcome::kDoubtful)
    facts.doubts.add(finding::DoubtfulValue{row.name, row.file});
}

void make_inconclusive(Report& report, Finding reason, Finding headline) {
  report.facts = {.doubts = {std::move(reason)}};
  report.headline = std::move(headline);
  conclude(report);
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

void bound_by_first_divergence(Report& report) {
  if (report.differing.empty()) report.max_abs.reset();
  if (!report.first_divergence || !report.first_divergence->tensor.deviation) return;
  const double first = report.first_divergence->tensor.deviation->max_abs;
  if (!report.max_abs || *report.max_abs < first) report.max_abs = first;
  report.max_abs_is_bound = true;
}

const TensorRow* worst_row(const std::vector<TensorRow>& rows) {
  const auto worst = std::min_element(rows.begin(), rows.end(), deviates_more);
  return worst != rows.end() && worst->deviation ? &*worst : nullptr;
}

void update_max_abs(Report& report) {
  const TensorRow* worst = worst_row(report.differing);
  report.max_abs = worst != nullptr ? std::optional(worst->deviation->max_abs) : std::nullopt;
  bool differs = !report.differing.empty();
  for (const ScalarRow& row : report.scalars) {
    if (row.outcome > ScalarRow::Outcome::kClose) continue;
    differs = true;
    // Beside tensors that differ, a count of steps would only hide their deviation.
    if (worst == nullptr && row.deviation)
      report.max_abs = std::max(report.max_abs.value_or(0), row.deviation->max_abs);
  }
  if (!differs) report.max_abs = 0.0;
}

}  // namespace traindiff::inline result
