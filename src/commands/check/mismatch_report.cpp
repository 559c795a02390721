#include "commands/check/mismatch_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/text.hpp"
#include "baselines/file_format.hpp"
#include "causes/guesses.hpp"
#include "tensor/difference.hpp"

namespace traindiff::commands {
namespace {

using namespace baselines;
using Pair = BaselineDivergence::Pair;
using First = BaselineDivergence::First;
using Cell = ResultTable::Cell;

constexpr size_t kBriefRows = 6;

std::optional<TensorType> type_of(const Baseline::Item* item) {
  if (item == nullptr) return std::nullopt;
  return TensorType{item->tensor.dtype, item->tensor.shape};
}

TensorRow row_of(const Pair& pair) {
  return {.name = pair.tensor().name,
          .kind = pair.tensor().kind,
          .rank = pair.part->rank,
          .a = type_of(pair.a),
          .b = type_of(pair.b),
          .first_step = pair.first_step,
          .file = pair.part->file};
}

TensorRow measured_row_of(const Pair& pair, const StoredValues& values) {
  TensorRow row = row_of(pair);
  if (!row.a || !row.b || row.a->shape != row.b->shape || !pair.b->final_values) return row;
  const std::optional<Tensor> a = values.find(*pair.a);
  const std::optional<Tensor> b = a ? pair.b->final_values() : std::nullopt;
  if (b) row.deviation = measure_deviation(*a, *b);
  return row;
}

std::optional<Deviation> loss_deviation(const First& first) {
  if (first.loss_a == first.loss_b || first.loss_a.empty() || first.loss_b.empty())
    return std::nullopt;
  const double a = std::strtod(first.loss_a.c_str(), nullptr);
  const double b = std::strtod(first.loss_b.c_str(), nullptr);
  return Deviation{.mismatched = 1,
                   .max_abs = std::abs(a - b),
                   .max_rel = a == b ? 0 : std::abs(a - b) / std::max(std::abs(a), std::abs(b)),
                   .worst = Sample{{}, first.loss_a, first.loss_b}};
}

void add_first(Report& report, const First& first, const StoredValues& values) {
  const bool is_file = !first.part->file.empty();
  const bool is_final = first.moment.phase == Phase::kFinal;
  TensorRow row{.name = is_file ? first.part->file : "(not listed by name)",
                .kind = first.kinds.front(),
                .rank = first.part->rank,
                .file = first.part->file};
  if (!first.tensors.empty()) {
    row = is_final ? measured_row_of(first.tensors[0], values) : row_of(first.tensors[0]);
  }
  if (!first.tensors.empty() && first.tensors[0].tensor().is_evaluation()) {
    row = {row.name, row.kind, row.rank};
    report.notes.add(finding::EvaluationDiffers{row.name});
  }
  if (row.kind == Kind::kLoss) row.deviation = loss_deviation(first);
  report.first_divergence = {.step = is_file ? std::nullopt : std::optional(first.moment.step),
                             .at_exit = is_final && !is_file,
                             .tensor = std::move(row)};
  if (is_final) return;
  if (first.other_batch) {
    const bool has_weights =
        std::any_of(first.part->items.begin(), first.part->items.end(),
                    [](const auto& item) { return item.tensor.kind == Kind::kParameter; });
    report.notes.add(finding::BatchDiffersFirst{
        *first.other_batch, has_weights && first.moment.phase == Phase::kUpdate});
  }
  finding::StepDigestsDiffer note{first.moment.step, first.kinds};
  for (const Pair& pair : first.parameters) {
    note.by_step = *pair.first_step;
    note.parameters.push_back(pair.tensor().name);
  }
  report.notes.add(std::move(note));
}

// No value has moved less than the mean or the root mean square has.
std::optional<double> least_deviation(const Baseline::Statistics& a,
                                      const Baseline::Statistics& b) {
  const auto gap = [](double stored, double now) {
    return std::abs(stored - now) - std::abs(stored) * 5.01 * std::pow(10.0, -kStatisticsDigits);
  };
  const double bound = std::max(gap(a.mean, b.mean), gap(a.rms, b.rms));
  return bound > 0 ? std::optional(bound) : std::nullopt;
}

ResultTable statistics_table(const std::vector<Pair>& pairs) {
  ResultTable table{.key = "statistics",
                    .title = "Tensors that differ in the final state",
                    .columns = {{"name", "tensor"},
                                {"kind", "kind"},
                                {"first_step", "from step"},
                                {"baseline_rms", "baseline rms", kStatisticsDigits},
                                {"rms", "rms now", kStatisticsDigits},
                                {"least_max_abs", "max abs (at least)"}}};
  for (const Pair& pair : pairs) {
    const Baseline::Item absent;
    const std::optional<Baseline::Statistics>& a =
        (pair.a != nullptr ? *pair.a : absent).statistics;
    Baseline::Item now = pair.b != nullptr ? *pair.b : absent;
    add_statistics(now);
    const std::optional<Baseline::Statistics>& b = now.statistics;
    const bool is_alike = type_of(pair.a) == type_of(pair.b);
    const std::optional<double> bound = a && b && is_alike ? least_deviation(*a, *b) : std::nullopt;
    std::string name = pair.tensor().name;
    if (pair.part->rank != 0) name += fmt::format(" (rank {})", pair.part->rank);
    if (!is_alike)
      name += pair.a == nullptr ? " (new)" : pair.b == nullptr ? " (gone)" : " (type changed)";
    const std::string& file = pair.part->file;
    table.rows.push_back(
        {{name, file.empty() ? std::string(kind_name(pair.tensor().kind)) : file,
          pair.first_step ? Cell(*pair.first_step) : Cell(), a ? Cell(a->rms) : Cell(),
          b ? Cell(b->rms) : Cell(), bound ? Cell(*bound) : Cell()},
         table.rows.size() < kBriefRows});
  }
  return table;
}

void add_final_state(Report& report, const BaselineDivergence& divergence,
                     const StoredValues& values) {
  for (const Pair& pair : divergence.final)
    report.differing.push_back(measured_row_of(pair, values));
  for (const Kind kind : divergence.unlisted_final_kinds)
    report.notes.add(finding::UnlistedKindDiffers{kind});
  report.max_abs.reset();
  if (worst_row(report.differing) != nullptr) {
    report.max_abs_is_bound =
        std::any_of(report.differing.begin(), report.differing.end(), [](const TensorRow& row) {
          return !row.deviation && row.a && row.b && row.a->shape == row.b->shape;
        });
    return update_max_abs(report);
  }
  if (report.differing.empty()) return;
  report.tables.push_back(statistics_table(divergence.final));
  report.tables_cover_differing = true;
  report.skipped.add(finding::NoExactDeviations());
}

std::string symptom_of(const BaselineDivergence& divergence) {
  const std::optional<First>& first = divergence.first;
  if (!first) return "all steps that both runs took agree";
  if (!first->part->file.empty()) return "the saved files differ";
  if (first->moment.phase == Phase::kInitial) return "the state differs before the first update";
  if (first->moment.phase == Phase::kFinal) return "the state differs only after the last update";
  if (first->other_batch) return fmt::format("the batch of step {} differs", *first->other_batch);
  if (first->kinds.front() == Kind::kOutput)
    return fmt::format("an output of step {} differs", first->moment.step);
  return fmt::format("step {} starts from equal weights", first->moment.step);
}

bool looks_like_rounding(const std::optional<First>& first) {
  constexpr double kRounding = 1e-5;
  if (!first || first->moment.phase != Phase::kUpdate || first->other_batch) return false;
  const std::optional<Deviation> loss = loss_deviation(*first);
  return loss ? loss->max_rel < kRounding : first->kinds.front() == Kind::kGradient;
}

}  // namespace

void describe_mismatch(Report& report, const BaselineDivergence& divergence,
                       const causes::ConditionChanges& changes, const StoredValues& values) {
  add_final_state(report, divergence, values);
  if (divergence.first) {
    add_first(report, *divergence.first, values);
  } else if (!divergence.lengths) {
    report.first_divergence = {.tensor = {divergence.loose_outputs.front(), Kind::kOutput}};
    report.notes.add(finding::LooseOutputsDiffer{divergence.loose_outputs});
  } else {
    report.first_divergence = {.step = divergence.lengths->first_unshared()};
    if (!report.differing.empty()) report.first_divergence->tensor = report.differing.front();
  }
  if (divergence.lengths) report.notes.add(finding::OtherLength{*divergence.lengths});

  report.causes = causes::likely_causes(
      {changes, symptom_of(divergence), looks_like_rounding(divergence.first)});
  if (report.causes.empty()) report.notes.add(finding::NothingHasChanged{symptom_of(divergence)});
}

}  // namespace traindiff::commands
