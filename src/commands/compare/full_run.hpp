#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "commands/compare/assembly.hpp"
#include "compare/layouts/tensor_map.hpp"
#include "compare/runs/recording_values.hpp"

namespace traindiff::commands::parity {

// What the agent appends to the name of a stored tensor.
inline constexpr const char* kRawSuffix = " (raw)";
inline constexpr const char* kUnclippedSuffix = " (unclipped)";
inline constexpr const char* kGradientSuffix = " (gradient)";
inline constexpr const char* kOwnSuffix = " (own)";
inline constexpr const char* kMasterSuffix = ".master";
inline constexpr const char* kGatheredSuffix = ".gathered";

// How the ranks have cut up a parameter that says nothing of it itself.
struct Split {
  size_t axis = 0;
  int64_t groups = 1;  // each rank has a slice of each, as of a fused projection's three
  Shape shape;         // of the whole, where the ranks hold it flat
};
using Splits = std::map<std::string, Split>;

// A recording that holds every value, seen as one training however many ranks or devices shared
// it. Frame k is step k; the frame after the last step is the state at exit.
class FullRun {
 public:
  // Throws an Error if several trainings ran at once.
  explicit FullRun(Recording recording, Splits splits = {});
  FullRun(const FullRun&) = delete;

  const Recording& recording() const { return recording_; }
  int64_t steps() const { return std::ssize(ranks_.begin()->second) - 2; }
  size_t ranks() const { return ranks_.size(); }
  std::vector<int> rank_numbers() const;
  bool is_pytorch() const;
  // Whether its agent can put in values along the way.
  bool takes_values() const { return recording_.has<note::Landmark>(); }

  const Splits& splits() const { return splits_; }
  void set_splits(Splits splits) { splits_ = std::move(splits); }

  // In the order in which they were first seen, with the shapes of what `read` gives.
  std::vector<Declaration> tensors(int64_t frame, Kind kind) const;
  std::optional<Declaration> find(int64_t frame, Kind kind, const std::string& name) const;
  std::optional<Digest> digest(int64_t frame, Kind kind, const std::string& name) const;
  // Of all that it has stored up to that frame.
  Digest digest_through(int64_t frame) const;

  // Shards in their places; the ranks' batches and activations one after another; the mean of their
  // losses and gradients; and the first rank's copy of other state.
  std::optional<Assembly> assembly(int64_t frame, Kind kind, const std::string& name) const;
  std::optional<compare::Values> read(int64_t frame, Kind kind, const std::string& name) const;
  std::optional<compare::Values> read(int64_t frame, Kind kind, const Assembly& assembly,
                                      const std::string& suffix = "") const;

  // What one rank has stored; null if it has no such tensor.
  const compare::Sighting* sighting(int rank, int64_t frame, Kind kind,
                                    const std::string& name) const;
  compare::Values values_of(const compare::Sighting& seen) const;
  // Whether ranks hold other values under this name, and no note or split says why.
  bool differs_between_ranks(int64_t frame, Kind kind, const std::string& name) const;

  // Of a large tensor: whether it has only a digest; and whether that never changes.
  bool is_withheld(const std::string& name) const;
  bool is_constant(const std::string& name) const;

  // The first frame in which some rank's parameters are not the first rank's.
  std::optional<int64_t> first_drift() const;

  // The order in which parameters are used is not seen in compiled code.
  const Recording& recording_of_uses() const { return uses_ ? *uses_ : recording_; }
  void take_uses_from(const Recording& eager) { uses_ = eager; }

  // Frees the disk. Nothing can be read afterwards.
  void remove_values() const;

 private:
  using Frame = std::map<std::pair<Kind, std::string>, compare::Sighting>;
  using Seen = std::vector<std::pair<int, const compare::Sighting*>>;

  void read_log(const Training& training, std::vector<Frame>& frames) const;
  Seen seen_by_ranks(int64_t frame, Kind kind, const std::string& name) const;
  const note::Shard* shard_note(int rank, const Declaration& tensor) const;
  const Split* split_of(int64_t frame, const Seen& seen) const;
  Shape shape_on_one_device(const Declaration& tensor) const;
  std::optional<compare::Values> read_share(int64_t frame, Kind kind, const Share& share,
                                            const std::string& suffix) const;

  Recording recording_;
  std::optional<Recording> uses_;
  mutable compare::RecordedValues values_;
  std::map<int, std::vector<Frame>> ranks_;
  int64_t devices_ = 0;  // the length of the axis that jax.pmap adds
  std::set<std::string> withheld_;
  std::multimap<std::pair<int, std::string>, note::Shard> shards_;
  Splits splits_;
};

// The floating-point tensors of one kind as they were at step 0, parameters in their order of use.
// It refers to `run`.
compare::MapSide starting_side(const FullRun& run, Kind kind);

}  // namespace traindiff::commands::parity
