#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "recorder/reference.hpp"
#include "recorder/value_writer.hpp"
#include "recording/plan.hpp"
#include "recording/value_index.hpp"

namespace traindiff::recorder {

// A tensor that has just been hashed, and whose value can still be read.
struct SeenTensor {
  const Declaration* tensor;
  Entry entry;
  size_t position;  // for the caller
};

// Decides which values one training process stores, or measures against an earlier run's. Values
// only size a difference, so a full disk costs the figures and not the verdict.
class ValueKeeper {
 public:
  using SourceOf = std::function<SourcePtr(size_t position)>;

  ValueKeeper(fs::path recording, Plan plan, Place place, int world);

  // For a comparison, which stores all other values: the training will not change this one.
  // True the first time, unless the plan wants its values all the same.
  bool withhold(uint32_t id) { return !plan_.store_frozen_values && withheld_.insert(id).second; }

  // Whether `offer` could keep anything in this phase.
  bool is_attentive(Phase phase) const;
  void offer(const Moment& moment, std::span<const SeenTensor> seen, const SourceOf& source_of);

  // Ends a snapshot before the final one.
  void commit(const Snapshot& snapshot, const std::deque<Declaration>& declarations);
  void discard(Phase phase);

  bool has_diverged() const { return has_diverged_; }
  // Whether another step like the last would overrun the plan's budget.
  bool is_full() const;

 private:
  enum class Need : uint8_t { kNone, kIfSmall, kValue };

  struct Pending {
    std::optional<Reference> reference;
    std::vector<fs::path> files;
    uint64_t bytes = 0;
    uint64_t new_bytes = 0;                    // whichever rank stores them
    std::map<Kind, uint32_t> first_departing;  // the lowest id
  };

  Pending& pending(Phase phase) { return pending_.at(static_cast<size_t>(phase)); }
  std::optional<Digest> expected(const Moment& moment, const Declaration& tensor);
  bool departs(const Moment& moment, const Declaration& tensor, const Entry& entry);
  bool keeps_pass() const;
  Need need_for(const Moment& moment, const SeenTensor& seen);
  bool measure(const Declaration& tensor, const Digest& theirs, const Digest& ours,
               const SourcePtr& bytes);
  std::vector<TensorValue> claim(const Moment& moment, const fs::path& path,
                                 std::vector<TensorValue> values);
  void store(const Moment& moment, std::vector<TensorValue> values);
  ValueIndex& index();

  fs::path recording_;
  Plan plan_;
  Place place_;
  int world_;
  uint64_t share_;  // of the room, for this rank's final state
  std::optional<ValueIndex> index_;
  std::optional<ValueIndex> reference_index_;
  std::array<Pending, 3> pending_;
  std::set<uint32_t> withheld_;
  std::set<Digest> at_start_;
  std::map<uint32_t, Digest> last_offered_;
  uint64_t small_bytes_ = 0;
  uint64_t committed_bytes_ = 0;
  uint64_t last_step_bytes_ = 0;
  int64_t commits_ = 0;
  int files_ = 0;
  bool has_diverged_ = false;
};

}  // namespace traindiff::recorder
