#include "commands/bisect/package_proof.hpp"

#include "base/text.hpp"
#include "causes/evidence/rounding.hpp"
#include "causes/locators/place.hpp"
#include "causes/locators/statements.hpp"
#include "compare/runs/departure.hpp"
#include "compare/runs/recording_comparison.hpp"
#include "workspace/disk.hpp"

namespace traindiff::commands {
namespace {

constexpr int64_t kUsualStepsOfCompare = 100;

std::optional<PackageRow::Effect> effect_by_size(const std::vector<TensorRow>& rows) {
  bool is_known = !rows.empty();
  for (const TensorRow& row : rows) {
    const std::optional<bool> is_rounding = causes::differs_by_rounding(row);
    if (is_rounding == false) return PackageRow::Effect::kBehaviour;
    is_known &= is_rounding.has_value();
  }
  return is_known ? std::optional(PackageRow::Effect::kRounding) : std::nullopt;
}

// Of two runs that do not part at a step.
std::vector<std::string> files_and_outputs_that_differ(const Recording& a, const Recording& b) {
  const compare::RecordingComparison comparison = compare::compare_recordings(a, b);
  if (!comparison.divergence.first.empty()) return {};
  std::vector<std::string> names;
  for (const TensorRow& row : comparison.report.differing)
    add_once(names, row.file.empty() ? row.name : row.file);
  for (const std::string& name : comparison.divergence.loose_outputs) names.push_back(name);
  return names;
}

}  // namespace

PackageProof::PackageProof(Inquiry& inquiry, Mixture before, Mixture after,
                           const Recording& run_before, const Recording& run_after)
    : inquiry_(inquiry),
      mixtures_{std::move(before), std::move(after)},
      reference_(run_before),
      changed_(run_after),
      traces_(inquiry.sought == Effect::kOtherBits) {
  if (traces_) step_ = compare::parting_of(run_before, run_after, false);
  if (step_ == compare::kAtTheEnd) step_.reset();
  if (traces_ && !step_ && run_before.steps() > 0)
    all_that_differs_ = files_and_outputs_that_differ(run_before, run_after);
}

// How a run is made and judged must not depend on its side, or the script could follow that.
Effect PackageProof::launch(size_t side) {
  Samples::Launch launch = inquiry_.launch(side == 0 ? "without the change" : "with the change");
  launch.reference = &reference_;
  if (traces_ && !(traced_[0] && traced_[1])) {
    Samples::Launch traced{.purpose = "tracing statements to find the line",
                           .reference = &reference_,
                           .stores_values = true};
    if (step_) traced.step_limit = *step_ + causes::kTracedStepsBeyond;
    traced.requests.add(
        request::Statements{step_.value_or(reference_.steps()), /*across_releases=*/true});
    Recording run = inquiry_.samples.launch(mixtures_.at(side), traced);
    const Effect effect = inquiry_.samples.effect_of(reference_, run, step_.has_value());
    traces_ = effect == Effect::kNone || effect == Effect::kOtherBits;
    if (traces_ && traced_.at(side)) workspace::remove_values(run.folder());
    if (traces_ && !traced_.at(side)) traced_.at(side) = std::move(run);
    if (traces_) return effect;
  }
  if (step_) launch.step_limit = experiment::well_past(*step_);
  return inquiry_.samples.effect_of_new_run(mixtures_.at(side), launch);
}

experiment::Proof PackageProof::run() {
  std::array<int, 2> runs{};
  experiment::Proof proof = inquiry_.prover.prove(
      [&](size_t side) {
        ++runs.at(side);
        const Effect effect = launch(side);
        const bool is_clear = effect == Effect::kNone || effect == inquiry_.sought ||
                              inquiry_.sought == Effect::kFailure;
        return is_clear && (effect == inquiry_.sought) == (side == 1)
                   ? experiment::RunOutcome::kUsual
                   : experiment::RunOutcome::kOdd;
      },
      runs.size());
  proof.without = {runs[0], 0};
  proof.with = {runs[1], runs[1]};
  return proof;
}

void PackageProof::place(Cause& cause) const {
  if (traced_[0] && traced_[1]) causes::place_at_origin(cause, *traced_[0], *traced_[1]);
  if (cause.line != 0) return;
  for (const std::string& name : all_that_differs_) {
    for (const auto& write : changed_.notes<note::Write>()) {
      if (write.at && write.path == fs::absolute(name))
        return causes::place_at(cause, write.at, changed_);
    }
  }
}

std::optional<PackageRow::Effect> PackageProof::effect() {
  if (inquiry_.sought == Effect::kFailure) return PackageRow::Effect::kBehaviour;
  if (step_) {
    const int64_t steps = *step_ + causes::kTracedStepsBeyond;
    const Verdict verdict =
        inquiry_.samples
            .compare(inquiry_.compare, mixtures_[0], mixtures_[1],
                     steps > kUsualStepsOfCompare ? std::optional(steps) : std::nullopt)
            .verdict;
    if (verdict == Verdict::kDifferent) return PackageRow::Effect::kBehaviour;
    if (verdict == Verdict::kClose) return PackageRow::Effect::kRounding;
  }
  if (!traced_[0] || !traced_[1]) return std::nullopt;
  const Report report = compare::compare_recordings(*traced_[0], *traced_[1]).report;
  const std::optional<PackageRow::Effect> by_size = effect_by_size(report.differing);
  // Training magnifies rounding, so only a small difference in the end says anything.
  return !step_ || by_size == PackageRow::Effect::kRounding ? by_size : std::nullopt;
}

}  // namespace traindiff::commands
