#include "causes/evidence/evidence.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace traindiff {

Evidence::Evidence(const Recording& first, const Recording& second,
                   const RecordingComparison& comparison)
    : a(first),
      b(second),
      comparison_(comparison),
      first_(comparison.divergence.first.empty() ? nullptr : &comparison.divergence.first.front()),
      step_(first_ != nullptr ? first_->first_step.value_or(0) : a.steps()) {}

const Deviation* Evidence::first_deviation() const {
  const std::optional<Divergence>& divergence = comparison_.report.first_divergence;
  return divergence && divergence->tensor.deviation ? &*divergence->tensor.deviation : nullptr;
}

bool Evidence::starts_differently() const {
  return first_ != nullptr && first_->either().moment.phase == Phase::kInitial;
}

bool Evidence::same_batches_in_another_order() const {
  return comparison_.divergence.same_batches_in_another_order;
}

const Mismatch* Evidence::differing(Kind kind, std::string_view name) const {
  for (const Mismatch& mismatch : comparison_.divergence.evidence) {
    const Declaration& tensor = mismatch.either().tensor;
    if (tensor.kind == kind && (name.empty() || tensor.name == name) &&
        mismatch.first_step <= step_) {
      return &mismatch;
    }
  }
  return nullptr;
}

bool Evidence::looks_like_rounding() const {
  // Sums that nearly cancel are many ULP apart, so the bound is generous.
  constexpr double kRounding = 1e-3;
  if (starts_differently() || differing(Kind::kBatch) != nullptr) return false;
  const Deviation* deviation = first_deviation();
  if (deviation != nullptr && deviation->max_rel < kRounding / 100) return true;
  return first_ != nullptr && first_->either().tensor.kind == Kind::kGradient &&
         (deviation == nullptr || deviation->max_abs < kRounding || deviation->max_rel < kRounding);
}

std::string Evidence::symptom() const {
  if (first_ == nullptr) return has_steps() ? "every shared step agrees" : "the saved files differ";
  const Sighting& seen = first_->either();
  if (starts_differently())
    return fmt::format("{} differs before the first update", seen.tensor.name);
  if (seen.moment.phase == Phase::kFinal) return "the state differs only after the last update";
  if (const Mismatch* batch = differing(Kind::kBatch)) {
    return fmt::format("the batch of step {} differs", *batch->first_step);
  }
  if (seen.tensor.kind == Kind::kLoss) {
    return fmt::format("step {} starts from equal weights, and its loss differs", step_);
  }
  if (seen.tensor.kind == Kind::kGradient) {
    return fmt::format("step {} has an equal loss and another gradient", step_);
  }
  return fmt::format("{} is the first to differ, in the update of step {}", seen.tensor.name,
                     step_);
}

std::string Evidence::switch_in_effect(std::string_view name) const {
  const std::vector<const Note*> notes = a.notes("switches");
  return notes.empty() ? "" : (*notes.front())[name];
}

const Note* Evidence::origin_of_first() const {
  return first_ == nullptr ? nullptr : origin_of(a, first_->either().tensor.name);
}

const Note* origin_of(const Recording& recording, const std::string& parameter) {
  for (const Note* note : recording.notes("made")) {
    const std::vector<std::string> names = split((*note)["names"], '\n');
    if (std::find(names.begin(), names.end(), parameter) != names.end()) return note;
  }
  return nullptr;
}

std::vector<Cause> likely_causes(const Evidence& evidence) {
  // Beside a strong suspect, a weak one is noise.
  constexpr int kWidestGap = 50;
  Suspects suspects;
  suspect_gpu(evidence, suspects);
  suspect_settings(evidence, suspects);
  suspect_randomness(evidence, suspects);
  suspect_ordering(evidence, suspects);
  std::stable_sort(suspects.begin(), suspects.end(), [](const Suspect& left, const Suspect& right) {
    return left.strength > right.strength;
  });
  std::vector<Cause> causes;
  for (Suspect& suspect : suspects) {
    const bool repeated = std::any_of(causes.begin(), causes.end(), [&](const Cause& listed) {
      return listed.summary == suspect.cause.summary;
    });
    if (!repeated && suspects.front().strength - suspect.strength <= kWidestGap) {
      causes.push_back(std::move(suspect.cause));
    }
  }
  return causes;
}

}  // namespace traindiff
