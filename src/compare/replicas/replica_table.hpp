#pragma once

#include <limits>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compare/runs/recording_divergence.hpp"
#include "recording/log_reader.hpp"

namespace traindiff::compare {

// The latest digest of every tensor on every rank of one job, whose logs it reads in step.
// Members are the ranks' positions in the job, and slots number the tensors' keys.
class ReplicaTable {
 public:
  // Ticks count the updates of the job; the initial state has 0.
  static constexpr int64_t kFinalTick = std::numeric_limits<int64_t>::max();
  static constexpr int kUndecided = -1;
  static constexpr int kOwn = -2;  // the rank's own state, which nothing should equal

  struct Cell {
    Digest digest;
    Digest initial;  // as first seen
    int64_t tick = -1;
    uint32_t id = 0;
    int group = kUndecided;  // cells of one slot and group should be equal
    bool has_changed = false;
    bool is_bystander = false;
  };
  struct Slot {
    std::string name;
    Kind kind;
  };
  struct Group {
    std::string basis;  // why its cells should be equal
    bool is_declared;   // by the framework, and not inferred
  };

  explicit ReplicaTable(const std::vector<const Training*>& trainings);

  // Moves to the next tick; false at the end.
  bool advance();

  int64_t tick() const { return tick_; }
  size_t members() const { return members_.size(); }
  const Training& training(size_t member) const { return *members_[member].training; }
  const std::vector<Slot>& slots() const { return slots_; }
  std::optional<size_t> find(Kind kind, const std::string& name) const;
  // Slots of trained state that has just changed or appeared on a rank where it has no group yet.
  const std::vector<size_t>& undecided() const { return undecided_; }
  // Whether some rank took a step without exchanging gradients, as local SGD does on purpose.
  bool has_local_steps() const { return has_local_steps_; }

  Cell& cell(size_t member, size_t slot) { return members_[member].cells[slot]; }
  const Cell& cell(size_t member, size_t slot) const { return members_[member].cells[slot]; }
  bool is_seen(size_t member, size_t slot) const { return cell(member, slot).tick == tick_; }
  // The members that have this tensor at this tick.
  std::vector<size_t> holders(size_t slot) const;
  // Whether all of them have the same bits. False if one of them lacks the tensor.
  bool agree(const std::vector<size_t>& members, size_t slot) const;
  const Declaration& declaration(size_t member, size_t slot) const;
  Sighting sighting(size_t member, size_t slot) const;

  const std::vector<Group>& groups() const { return groups_; }
  int group_named(const std::string& label, const Group& group);

 private:
  struct Member {
    const Training* training;
    LogReader log;
    std::optional<Snapshot> snapshot;
    bool is_taken = true;  // `snapshot` has had its tick
    size_t notes_read = 0;
    std::vector<uint32_t> slot_of_id;
    std::vector<Cell> cells;
  };

  static int64_t tick_of(const Member& member);
  size_t slot_for(Kind kind, const std::string& name);
  void read_notes(Member& member);
  void take_snapshot(Member& member, std::vector<bool>& is_undecided);

  std::vector<Member> members_;
  std::vector<Slot> slots_;
  std::unordered_map<std::string, size_t> slot_numbers_;
  std::vector<Group> groups_;
  std::unordered_map<std::string, int> group_numbers_;
  std::vector<size_t> undecided_;
  int64_t tick_ = -1;
  bool has_local_steps_ = false;
};

}  // namespace traindiff::compare
