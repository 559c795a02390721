#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compare/layouts/tensor_map.hpp"
#include "compare/runs/recording_values.hpp"

namespace traindiff::commands::parity {

// A recording that holds every value, seen as one training however many ranks or devices shared
// it. Frame k is step k; the frame after the last step is the state at exit.
class FullRun {
 public:
  // Throws an Error if the ranks hold shards, or several trainings ran at once.
  explicit FullRun(Recording recording);
  FullRun(const FullRun&) = delete;

  const Recording& recording() const { return recording_; }
  int64_t steps() const { return static_cast<int64_t>(ranks_.front().frames.size()) - 2; }
  size_t ranks() const { return ranks_.size(); }

  // In the order in which they were first seen, with the shapes of what `read` gives.
  std::vector<Declaration> tensors(int64_t frame, Kind kind) const;
  std::optional<Declaration> find(int64_t frame, Kind kind, const std::string& name) const;
  std::optional<Digest> digest(int64_t frame, Kind kind, const std::string& name) const;

  // The ranks' batches and activations one after another, the mean of their losses and gradients,
  // and the first rank's state.
  std::optional<compare::Values> read(int64_t frame, Kind kind, const std::string& name) const;

  // Of a parameter: whether it is frozen and has only a digest; and whether that never changes.
  bool is_withheld(const std::string& name) const;
  bool is_constant(const std::string& name) const;

  // The first frame in which some rank's parameters are not the first rank's.
  std::optional<int64_t> first_drift() const { return first_drift_; }

  // Frees the disk. Nothing can be read afterwards.
  void remove_values() const;

 private:
  using Frame = std::map<std::pair<Kind, std::string>, compare::Sighting>;

  struct Rank {
    std::vector<Frame> frames;
  };

  void read_log(const Training& training, Rank& rank) const;
  const compare::Sighting* sighting(const Rank& rank, int64_t frame, Kind kind,
                                    const std::string& name) const;
  Declaration as_one(Declaration tensor) const;
  compare::Values values_of(const compare::Sighting& seen) const;
  void find_drift();

  Recording recording_;
  mutable compare::RecordedValues values_;
  std::vector<Rank> ranks_;
  int64_t devices_ = 0;  // the length of the axis that jax.pmap adds
  std::set<std::string> withheld_;
  std::optional<int64_t> first_drift_;
};

// The floating-point tensors of one kind as they were at step 0, parameters in their order of use.
// It refers to `run`.
compare::MapSide starting_side(const FullRun& run, Kind kind);

}  // namespace traindiff::commands::parity
