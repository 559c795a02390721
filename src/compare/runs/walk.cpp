#include "compare/runs/walk.hpp"

#include <set>
#include <unordered_map>

#include "recording/thinning.hpp"

namespace traindiff::compare {
namespace {

// What is known of one kind and name across both runs.
struct Slot {
  bool wanted = true;
  bool counts = false;  // `first` stands, whatever follows
  std::optional<Mismatch> first;
};

struct SlotTable {
  std::unordered_map<std::string, size_t> numbers;
  std::vector<Slot> slots;
};

// One run's side of a comparison: its current snapshot, with the entries arranged by slot.
class Side {
 public:
  Side(SnapshotReader& reader, SlotTable& table, const NamePredicate& wanted)
      : reader_(reader), table_(table), wanted_(wanted) {
    advance();
  }

  bool has_snapshot() const { return has_snapshot_; }
  Moment moment() const { return reader_.aligned_moment(); }
  bool is_last_final() const { return moment().phase == Phase::kFinal && reader_.is_last_part(); }
  // A parent that only merges what its children trained adds to their final state.
  bool is_final() const { return moment().phase == Phase::kFinal && !reader_.has_later_updates(); }
  bool is_thinned() const { return reader_.is_thinned(); }
  bool is_of_passes() const { return place_.is_passes; }
  uint64_t batch_sum() const { return batch_sum_; }

  void advance() {
    has_snapshot_ = reader_.advance();
    if (!has_snapshot_) return;
    if (reader_.place() != place_) slot_of_id_.clear();
    place_ = reader_.place();
    for (size_t id = slot_of_id_.size(); id < reader_.declarations().size(); ++id) {
      slot_of_id_.push_back(slot_for(reader_.declarations()[id]));
    }
    by_slot_.assign(table_.slots.size(), nullptr);
    for (const Entry& entry : reader_.snapshot().entries) {
      by_slot_[slot_of_id_[entry.id]] = &entry;
      if (declaration(entry).kind == Kind::kBatch) batch_sum_ += entry.digest.low;
    }
    if (moment().phase == Phase::kInitial) remember_start();
  }

  int64_t losses() const {
    return std::count_if(by_slot_.begin(), by_slot_.end(), [&](const Entry* entry) {
      return entry != nullptr && declaration(*entry).kind == Kind::kLoss;
    });
  }

  int64_t start_step() const { return start_step_; }
  bool was_at_start(const Entry& entry) const { return start_.contains(entry.digest); }

  const Entry* entry(size_t slot) const {
    return slot < by_slot_.size() ? by_slot_[slot] : nullptr;
  }
  const Declaration& declaration(const Entry& entry) const {
    return reader_.declarations()[entry.id];
  }

  std::optional<Sighting> sighting(size_t slot) const {
    const Entry* found = entry(slot);
    if (found == nullptr) return std::nullopt;
    return Sighting{place_, reader_.snapshot().moment, declaration(*found), *found};
  }

 private:
  void remember_start() {
    start_step_ = moment().step;
    start_.clear();
    for (const Entry& entry : reader_.snapshot().entries) {
      if (!declaration(entry).bystander) start_.insert(entry.digest);
    }
  }

  size_t slot_for(const Declaration& tensor) {
    const auto [found, added] = table_.numbers.emplace(tensor.key(), table_.slots.size());
    if (added) table_.slots.push_back({.wanted = !wanted_ || wanted_(tensor.name)});
    return found->second;
  }

  SnapshotReader& reader_;
  SlotTable& table_;
  const NamePredicate& wanted_;
  bool has_snapshot_ = false;
  Place place_;
  std::vector<size_t> slot_of_id_;
  std::vector<const Entry*> by_slot_;
  uint64_t batch_sum_ = 0;
  int64_t start_step_ = 0;  // of the current process
  std::set<Digest> start_;
};

class Walk {
 public:
  Walk(SnapshotReader& a, SnapshotReader& b, RecordingDivergence& result,
       const NamePredicate& wanted, const Observer& observe, Evaluations evaluations)
      : a_(a, table_, wanted),
        b_(b, table_, wanted),
        result_(result),
        observe_(observe),
        evaluations_(evaluations) {}

  void run() {
    while (in_progress(a_) && in_progress(b_)) {
      const Moment at_a = a_.moment();
      const Moment at_b = b_.moment();
      // Only a run that was stopped and resumed has a final and a restored state in its middle.
      if (at_a == at_b) compare_snapshots(a_.is_final() && b_.is_final());
      if (at_a <= at_b) a_.advance();
      if (at_b <= at_a) b_.advance();
    }
    while (in_progress(a_)) a_.advance();
    while (in_progress(b_)) b_.advance();
    if (a_.has_snapshot() && b_.has_snapshot()) compare_snapshots(/*is_final=*/true);
    collect();
  }

 private:
  static bool in_progress(const Side& side) { return side.has_snapshot() && !side.is_last_final(); }

  bool are_equal(const Entry& in_a, const Entry& in_b) const {
    const Declaration& left = a_.declaration(in_a);
    const Declaration& right = b_.declaration(in_b);
    return in_a.digest == in_b.digest && left.dtype == right.dtype && left.shape == right.shape;
  }

  void compare_snapshots(bool is_final) {
    const bool is_thinned = a_.is_thinned() || b_.is_thinned();
    const bool is_split = is_split_by_resume();
    if (is_split) result_.split_step = a_.moment().step;
    for (size_t number = 0; number < table_.slots.size(); ++number) {
      Slot& slot = table_.slots[number];
      const Entry* in_a = a_.entry(number);
      const Entry* in_b = b_.entry(number);
      if (!slot.wanted || (in_a == nullptr && in_b == nullptr)) continue;
      const Declaration& tensor = in_a != nullptr ? a_.declaration(*in_a) : b_.declaration(*in_b);
      const bool on_both = in_a != nullptr && in_b != nullptr;
      if (is_split && (tensor.kind == Kind::kLoss || tensor.kind == Kind::kBatch)) continue;
      if (tensor.is_evaluation() && !is_compared(in_a, in_b)) {
        result_.has_unpaired_evaluations = true;
        continue;
      }
      if (!on_both && is_thinned && !outlasts_thinning(tensor.kind)) continue;
      if (!on_both && !absence_counts(tensor)) {
        if (is_final) add_uncompared(tensor.name);
        continue;
      }
      if (is_final && on_both && !slot.first && is_copy_of_start(*in_a, *in_b)) {
        if (result_.copies_of_start.size() < kMostListed)
          result_.copies_of_start.push_back(tensor.name);
        continue;
      }
      // Forward passes leave no final state.
      if (is_final || (a_.is_of_passes() && is_training_state(tensor.kind))) {
        ++result_.tensors;
        result_.elements += element_count(tensor.shape);
      }
      const bool is_equal = on_both && are_equal(*in_a, *in_b);
      if (observe_)
        observe_({tensor, on_both ? b_.declaration(*in_b) : tensor, in_a, in_b, a_.moment().step,
                  is_final, is_equal});
      if (is_equal) {
        if (!slot.counts) slot.first.reset();
        continue;
      }
      // Final states after other numbers of steps differ as a matter of course.
      if (!slot.first && a_.moment() == b_.moment()) {
        slot.first = Mismatch{a_.sighting(number), b_.sighting(number), a_.moment().step};
      }
      slot.counts |= !tensor.bystander || tensor.is_evaluation();
      if (is_final && !tensor.is_evaluation()) {
        result_.final.push_back({a_.sighting(number), b_.sighting(number),
                                 slot.first ? slot.first->first_step : std::nullopt});
      }
    }
  }

  // A process that resumes while gradients accumulate sees only the step's later batches.
  bool is_split_by_resume() const {
    if (a_.start_step() == b_.start_step() || a_.moment().phase != Phase::kUpdate) return false;
    const Side& resumed = a_.start_step() > b_.start_step() ? a_ : b_;
    const Side& straight = &resumed == &a_ ? b_ : a_;
    return a_.moment().step == resumed.start_step() + 1 && resumed.losses() < straight.losses();
  }

  bool is_compared(const Entry* in_a, const Entry* in_b) const {
    // Scripts show what the model makes of an example that they pick by chance.
    const auto is_of_one_example = [](const Side& side, const Entry* entry) {
      return entry != nullptr && side.declaration(*entry).bystander;
    };
    if (is_of_one_example(a_, in_a) && is_of_one_example(b_, in_b) &&
        in_a->digest.high != in_b->digest.high)
      return false;
    if (evaluations_ != Evaluations::kEquallyMany) return evaluations_ == Evaluations::kAll;
    return in_a != nullptr && in_b != nullptr && a_.declaration(*in_a) == b_.declaration(*in_b);
  }

  // A variable that keeps what its process began with holds the checkpoint after a resume.
  bool is_copy_of_start(const Entry& in_a, const Entry& in_b) const {
    return a_.declaration(in_a).bystander && b_.declaration(in_b).bystander &&
           a_.start_step() != b_.start_step() && !are_equal(in_a, in_b) && a_.was_at_start(in_a) &&
           b_.was_at_start(in_b);
  }

  void add_uncompared(const std::string& name) {
    if (result_.uncompared.size() < kMostListed) result_.uncompared.push_back(name);
  }

  // When a bystander dies is up to the garbage collector, and step 0 holds only those buffers
  // that the first forward pass left alone.
  bool absence_counts(const Declaration& tensor) const {
    const bool initial_buffer =
        tensor.kind == Kind::kBuffer && a_.moment().phase == Phase::kInitial;
    return tensor.is_evaluation() ||
           (is_training_state(tensor.kind) && !tensor.bystander && !initial_buffer);
  }

  void note_departure() {
    std::map<int64_t, size_t> tensors_by_step;
    const Mismatch* earliest = nullptr;
    for (const Slot& slot : table_.slots) {
      if (!slot.first) continue;
      ++tensors_by_step[*slot.first->first_step];
      if (is_training_state(slot.first->either().tensor.kind) &&
          (earliest == nullptr || slot.first->first_step < earliest->first_step)) {
        earliest = &*slot.first;
      }
    }
    if (earliest == nullptr) return;
    const int64_t step = *earliest->first_step;
    result_.by_rank.emplace(earliest->either().place.rank,
                            RankDeparture{step, tensors_by_step[step]});
  }

  void collect() {
    note_departure();
    for (Slot& slot : table_.slots) {
      if (!slot.first) continue;
      const Kind kind = slot.first->either().tensor.kind;
      result_.same_batches_in_another_order |=
          kind == Kind::kBatch && a_.batch_sum() == b_.batch_sum();
      (is_training_state(kind) ? result_.first : result_.evidence)
          .push_back(std::move(*slot.first));
    }
  }

  SlotTable table_;
  Side a_;
  Side b_;
  RecordingDivergence& result_;
  const Observer& observe_;
  Evaluations evaluations_;
};

}  // namespace

void walk(SnapshotReader& a, SnapshotReader& b, RecordingDivergence& result,
          const NamePredicate& wanted, const Observer& observe, Evaluations evaluations) {
  Walk(a, b, result, wanted, observe, evaluations).run();
}

}  // namespace traindiff::compare
