#pragma once

#include <optional>
#include <vector>

#include "baselines/baseline.hpp"
#include "compare/runs/snapshot_reader.hpp"

namespace traindiff::baselines {

// A training or a file of a baseline, as the snapshots that a recording of it would have. Its items
// are tensors, in their order. After them comes one more for each kind, which stands for all the
// tensors of that kind.
class PartReader final : public compare::SnapshotReader {
 public:
  PartReader(const Baseline::Part& part, bool with_final_state);

  // Null for the digest of a whole kind.
  const Baseline::Item* item_of(const Entry& entry) const;

  // The step that is being read; null for the final state.
  const Baseline::Step* step() const;

  bool advance() override;
  const Snapshot& snapshot() const override { return snapshot_; }
  Moment aligned_moment() const override { return snapshot_.moment; }
  bool is_thinned() const override { return false; }
  const Place& place() const override { return place_; }
  const std::vector<Declaration>& declarations() const override { return declarations_; }
  bool is_last_part() const override { return step() == nullptr; }
  bool has_later_updates() const override { return step() != nullptr; }

 private:
  void add(size_t id, std::string_view digest);

  const Baseline::Part& part_;
  size_t snapshots_;
  size_t snapshots_read_ = 0;
  Place place_;
  std::vector<Declaration> declarations_;
  Snapshot snapshot_;
};

}  // namespace traindiff::baselines
