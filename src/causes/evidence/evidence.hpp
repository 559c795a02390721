#pragma once

#include <string>
#include <vector>

#include "compare/runs/recording_comparison.hpp"

namespace traindiff::causes {

// Two runs that differ, and the questions that the rules ask about where they part.
class Evidence {
 public:
  Evidence(const Recording& first, const Recording& second,
           const compare::RecordingComparison& comparison);

  const Recording& a;
  const Recording& b;

  // The first step that differs, or the last where only files or the final state do.
  int64_t step() const { return step_; }
  const compare::Mismatch* first() const { return first_; }
  const Deviation* first_deviation() const;
  bool has_steps() const { return a.steps() > 0; }
  bool on_gpu() const { return a.has<note::Device>() && b.has<note::Device>(); }
  bool starts_differently() const;
  bool starts_in(Kind kind) const {
    return first_ != nullptr && first_->either().tensor.kind == kind;
  }
  bool same_batches_in_another_order() const;

  // The first mismatch of a batch or a generator, if it comes no later than `step()`.
  const compare::Mismatch* differing(Kind kind, std::string_view name = {}) const;

  // The loss is equal and the gradient is not, or the difference is in the last bits.
  bool looks_like_rounding() const;

  // The first tensor to differ holds numbers that no initialiser draws.
  bool looks_like_stale_memory() const;

  // "the initial weights differ", "the batch of step 3 differs", ...
  std::string symptom() const;

  // `seen`, and then the symptom.
  std::string with_symptom(const std::string& seen) const { return seen + "; " + symptom(); }

  // Whether they start differently, and a generator that makes weights had no seed.
  bool weights_are_unseeded() const;

  // The lines at which this source gave the runs other values.
  std::vector<note::Chance> changed_chance(note::Chance::Source source) const;

  // The line that made the first tensor to differ, if that is known.
  Site origin_of_first() const;

 private:
  const compare::RecordingComparison& comparison_;
  const compare::Mismatch* first_;
  int64_t step_;
  mutable std::optional<std::vector<note::Chance>> changed_chance_;
};

// The line that made this parameter, if that is known.
Site origin_of(const Recording& recording, const std::string& parameter);

// What a training process read back, as "on" for "torch.deterministic"; or "".
std::string switch_of(const Recording& run, const std::string& name);

// As the run was launched with it, or "".
std::string variable_of(const Recording& run, const std::string& name);

// The lines of the run's code that rely on an order of these kinds.
std::vector<note::Unordered> unordered_code(const Recording& run,
                                            std::initializer_list<note::Unordered::What> kinds);

// Whether Python chose a hash seed of its own.
bool hashes_vary(const Recording& run);

}  // namespace traindiff::causes
