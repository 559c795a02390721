#include "causes/evidence/evidence.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "causes/evidence/rounding.hpp"
#include "launch/settings/frameworks.hpp"
#include "recording/tapes.hpp"

namespace traindiff::causes {

Evidence::Evidence(const Recording& first, const Recording& second,
                   const compare::RecordingComparison& comparison)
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

const compare::Mismatch* Evidence::differing(Kind kind, std::string_view name) const {
  for (const compare::Mismatch& mismatch : comparison_.divergence.evidence) {
    const Declaration& tensor = mismatch.either().tensor;
    if (tensor.kind == kind && (name.empty() || tensor.name == name) &&
        mismatch.first_step <= step_) {
      return &mismatch;
    }
  }
  return nullptr;
}

bool Evidence::looks_like_rounding() const {
  constexpr double kInGradients = 1e-3;
  if (starts_differently() || differing(Kind::kBatch) != nullptr) return false;
  const Deviation* deviation = first_deviation();
  if (deviation == nullptr) return starts_in(Kind::kGradient);
  const double reach = reach_of_rounding(comparison_.report.first_divergence->tensor, *deviation);
  if (deviation->max_rel < reach) return true;
  if (starts_in(Kind::kOutput)) return deviation->max_abs < reach;
  return starts_in(Kind::kGradient) &&
         (deviation->max_abs < kInGradients || deviation->max_rel < kInGradients);
}

bool Evidence::looks_like_stale_memory() const {
  constexpr double kLargestUsual = 1e8;
  constexpr double kSmallestUsual = 1e-20;
  const Deviation* deviation = first_deviation();
  if (deviation == nullptr || looks_like_rounding()) return false;
  const auto is_odd = [](const std::string& text) {
    const double size = std::abs(std::strtod(text.c_str(), nullptr));
    return !(size <= kLargestUsual) || (size != 0 && size < kSmallestUsual);
  };
  return !(deviation->max_abs < kLargestUsual) ||
         std::any_of(deviation->samples.begin(), deviation->samples.end(),
                     [&](const Sample& sample) { return is_odd(sample.a) || is_odd(sample.b); });
}

std::string Evidence::symptom() const {
  if (first_ == nullptr && !comparison_.divergence.loose_outputs.empty())
    return "a model's outputs differ outside the training steps";
  if (first_ == nullptr)
    return has_steps() ? "all steps that both runs took agree" : "the saved files differ";
  const compare::Sighting& seen = first_->either();
  if (starts_differently())
    return fmt::format("{} differs before the first update", seen.tensor.name);
  if (seen.tensor.is_evaluation()) return "an evaluation differs although the training agrees";
  if (a.is_of_passes() && seen.moment.phase == Phase::kUpdate) {
    return differing(Kind::kBatch) != nullptr
               ? fmt::format("the input of step {} differs", *differing(Kind::kBatch)->first_step)
               : fmt::format("step {} has equal inputs, but {} differs", step_, seen.tensor.name);
  }
  if (seen.moment.phase == Phase::kFinal) return "the state differs only after the last update";
  if (const compare::Mismatch* batch = differing(Kind::kBatch)) {
    return fmt::format("the batch of step {} differs", *batch->first_step);
  }
  if (seen.tensor.kind == Kind::kLoss) {
    return fmt::format("step {} starts from equal weights, but its loss differs", step_);
  }
  if (seen.tensor.kind == Kind::kGradient) {
    return fmt::format("step {} has an equal loss, but a different gradient", step_);
  }
  return fmt::format("{} is the first to differ, in the update of step {}", seen.tensor.name,
                     step_);
}

bool Evidence::weights_are_unseeded() const {
  const std::vector<note::Unseeded> unseeded = a.notes<note::Unseeded>();
  return starts_differently() &&
         std::any_of(unseeded.begin(), unseeded.end(), [&](const note::Unseeded& draw) {
           const launch::Framework* framework = launch::find_framework(draw.generator);
           return !draw.pinned && draw.step <= step_ && framework != nullptr &&
                  framework->makes_weights;
         });
}

std::vector<note::Chance> Evidence::changed_chance(note::Chance::Source source) const {
  if (!changed_chance_) changed_chance_ = Tapes(a).differing_from(Tapes(b));
  std::vector<note::Chance> lines = *changed_chance_;
  std::erase_if(lines, [&](const note::Chance& line) { return line.source != source; });
  return lines;
}

Site Evidence::origin_of_first() const {
  return first_ == nullptr ? Site() : origin_of(a, first_->either().tensor.name);
}

Site origin_of(const Recording& recording, const std::string& parameter) {
  for (const auto& made : recording.notes<note::Made>()) {
    if (std::find(made.names.begin(), made.names.end(), parameter) != made.names.end())
      return made.at;
  }
  return {};
}

std::string switch_of(const Recording& run, const std::string& name) {
  for (const auto& switches : run.notes<note::Switches>()) {
    if (switches.entries.contains(name)) return switches.entries.at(name);
  }
  return "";
}

std::string variable_of(const Recording& run, const std::string& name) {
  const Settings& environment = run.manifest().environment;
  return environment.contains(name) ? environment.at(name) : "";
}

std::vector<note::Unordered> unordered_code(const Recording& run,
                                            std::initializer_list<note::Unordered::What> kinds) {
  std::vector<note::Unordered> lines = run.notes<note::Unordered>();
  std::erase_if(lines, [&](const note::Unordered& line) {
    return std::find(kinds.begin(), kinds.end(), line.what) == kinds.end();
  });
  return lines;
}

bool hashes_vary(const Recording& run) {
  const std::string seed = variable_of(run, "PYTHONHASHSEED");
  return seed.empty() || seed == "random";
}

}  // namespace traindiff::causes
