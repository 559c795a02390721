#pragma once

#include <string>
#include <vector>

#include "compare/runs/recording_comparison.hpp"

namespace traindiff {

// Two runs that differ, and the questions that the rules ask about where they part.
class Evidence {
 public:
  Evidence(const Recording& first, const Recording& second, const RecordingComparison& comparison);

  const Recording& a;
  const Recording& b;

  // The first step that differs, or the last where only files or the final state do.
  int64_t step() const { return step_; }
  const Mismatch* first() const { return first_; }
  const Deviation* first_deviation() const;
  bool has_steps() const { return a.steps() > 0; }
  bool on_gpu() const { return !a.notes("device").empty() && !b.notes("device").empty(); }
  bool starts_differently() const;
  bool same_batches_in_another_order() const;

  // The first mismatch of a batch or a generator, if it comes no later than `step()`.
  const Mismatch* differing(Kind kind, std::string_view name = {}) const;

  // The loss is equal and the gradient is not, or the difference is in the last bits.
  bool looks_like_rounding() const;

  // "the initial weights differ", "the batch of step 3 differs", ...
  std::string symptom() const;

  // What the training process read back, as "on" for "torch.deterministic"; or "".
  std::string switch_in_effect(std::string_view name) const;

  // The note of the line that made the first tensor to differ, or null.
  const Note* origin_of_first() const;

 private:
  const RecordingComparison& comparison_;
  const Mismatch* first_;
  int64_t step_;
};

// The note of the line that made this parameter, or null.
const Note* origin_of(const Recording& recording, const std::string& parameter);

// How strongly the evidence points at a cause, from 0 to 100. It only ranks them.
struct Suspect {
  int strength;
  Cause cause;
};

using Suspects = std::vector<Suspect>;

void suspect_settings(const Evidence& evidence, Suspects& suspects);
void suspect_randomness(const Evidence& evidence, Suspects& suspects);
void suspect_gpu(const Evidence& evidence, Suspects& suspects);
void suspect_ordering(const Evidence& evidence, Suspects& suspects);

// What the recordings suggest, best first. Nothing is listed without evidence for it.
std::vector<Cause> likely_causes(const Evidence& evidence);

}  // namespace traindiff
