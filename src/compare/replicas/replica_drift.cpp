#include "compare/replicas/replica_drift.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "compare/checkpoints/name_filter.hpp"
#include "compare/replicas/replica_inference.hpp"

namespace traindiff::compare {
namespace {

using Job = std::vector<const Training*>;
using Members = std::vector<size_t>;

// The trainings that ran together: the first of each rank, then the second, and so on. Where some
// knew of other ranks, those that did not ran alone, before or beside them.
std::vector<Job> jobs_of(const Recording& recording) {
  const std::vector<Training>& all = recording.trainings();
  const bool worlds_are_known =
      std::any_of(all.begin(), all.end(), [](const Training& each) { return each.world > 1; });
  std::map<std::pair<int, int>, int> counts;  // by world and rank
  std::map<std::pair<int, int>, Job> jobs;    // by turn and world
  for (const Training& training : all) {
    if (training.updates == 0 || (worlds_are_known && training.world == 1)) continue;
    const int turn = counts[{training.world, training.place.rank}]++;
    jobs[{turn, training.world}].push_back(&training);
  }
  std::vector<Job> found;
  for (auto& [key, job] : jobs) {
    if (job.size() > 1) found.push_back(std::move(job));
  }
  return found;
}

class JobCheck {
 public:
  JobCheck(const Recording& recording, const Job& job, const NamePredicate& wanted)
      : table_(job),
        wanted_(wanted),
        shared_names_{.exclude = recording.manifest().per_rank},
        was_stopped_(recording.manifest().outcome.stopped),
        is_even_(std::all_of(job.begin(), job.end(), [&](const Training* each) {
          return each->updates == job.front()->updates;
        })) {}

  void run(ReplicaCheck& result) {
    while (table_.advance()) {
      const bool is_final = table_.tick() == ReplicaTable::kFinalTick;
      if (is_final && was_stopped_ && !is_even_) break;
      infer_replicas(table_);
      const std::set<Conflict> conflicts = find_conflicts();
      if (is_final) {
        conclude(conflicts, result);
      } else {
        note_drift(conflicts);
      }
    }
    if (drift_ && (!result.drift || drift_->first.first_step < result.drift->first.first_step))
      result.drift = std::move(drift_);
  }

 private:
  struct Conflict {
    Kind kind;
    size_t slot;
    int group;

    auto operator<=>(const Conflict&) const = default;
  };
  struct Expectation {
    int64_t tick = -1;
    Digest digest;
    bool is_broken = false;
  };
  struct SlotFacts {
    bool is_wanted;
    bool was_compared = false;
    std::optional<int64_t> first_step;
  };

  std::set<Conflict> find_conflicts() {
    const std::vector<ReplicaTable::Slot>& slots = table_.slots();
    for (size_t slot = facts_.size(); slot < slots.size(); ++slot) {
      const std::string& name = slots[slot].name;
      facts_.push_back({(!wanted_ || wanted_(name)) && shared_names_.accepts(name)});
    }
    expected_.resize(table_.groups().size());
    for (std::vector<Expectation>& each : expected_) each.resize(slots.size());
    // A rank that ran out of data early is sent the parameters, and keeps its optimizer's state.
    const bool only_parameters = !is_even_ && table_.tick() == ReplicaTable::kFinalTick;
    std::set<Conflict> conflicts;
    for (size_t member = 0; member < table_.members(); ++member) {
      for (size_t slot = 0; slot < slots.size(); ++slot) {
        const ReplicaTable::Cell& cell = table_.cell(member, slot);
        if (cell.group < 0 || cell.tick != table_.tick() || !facts_[slot].is_wanted) continue;
        if (only_parameters && slots[slot].kind != Kind::kParameter) continue;
        Expectation& expected = expected_[cell.group][slot];
        if (expected.tick != cell.tick) {
          expected = {cell.tick, cell.digest};
          continue;
        }
        facts_[slot].was_compared = true;
        if (expected.digest != cell.digest && !std::exchange(expected.is_broken, true))
          conflicts.insert({slots[slot].kind, slot, cell.group});
      }
    }
    return conflicts;
  }

  std::vector<Members> classes_of(const Conflict& conflict) const {
    Members members = table_.holders(conflict.slot);
    std::erase_if(members, [&](size_t member) {
      return table_.cell(member, conflict.slot).group != conflict.group;
    });
    return equal_classes(table_, members, conflict.slot);
  }

  Mismatch mismatch_of(size_t slot, size_t usual, size_t odd) const {
    Mismatch mismatch{table_.sighting(usual, slot), table_.sighting(odd, slot)};
    mismatch.first_step = mismatch.b->moment.step + table_.training(odd).shift;
    return mismatch;
  }

  bool differs_between(size_t slot, size_t usual, size_t odd) const {
    return table_.is_seen(usual, slot) && table_.is_seen(odd, slot) &&
           !table_.agree({usual, odd}, slot);
  }

  // Replicas that only their first update gave away may have differed before it.
  void date_back(Mismatch& mismatch, size_t slot, size_t usual, size_t odd) const {
    if (table_.tick() != 1 || mismatch.b->tensor.kind != Kind::kParameter ||
        table_.cell(usual, slot).initial == table_.cell(odd, slot).initial) {
      return;
    }
    --*mismatch.first_step;
    for (const auto& [side, member] :
         {std::pair(&mismatch.a, usual), std::pair(&mismatch.b, odd)}) {
      (*side)->moment = {table_.training(member).first_step(), Phase::kInitial};
      (*side)->entry.digest = table_.cell(member, slot).initial;
    }
  }

  ReplicaDrift drift_of(const Conflict& conflict) const {
    const std::vector<Members> classes = classes_of(conflict);
    const size_t usual = classes[0].front();
    const size_t odd = classes[1].front();
    ReplicaDrift drift{.first = mismatch_of(conflict.slot, usual, odd),
                       .basis = table_.groups()[conflict.group].basis};
    for (size_t i = 0; i < classes.size(); ++i) {
      for (const size_t member : classes[i])
        (i == 0 ? drift.usual_ranks : drift.odd_ranks)
            .push_back(table_.training(member).place.rank);
    }
    date_back(drift.first, conflict.slot, usual, odd);
    if (drift.first.b->moment.phase != Phase::kUpdate) return drift;
    if (const auto gradient = table_.find(Kind::kGradient, table_.slots()[conflict.slot].name)) {
      drift.has_equal_gradient = table_.agree({usual, odd}, *gradient);
      if (differs_between(*gradient, usual, odd)) drift.first = mismatch_of(*gradient, usual, odd);
    }
    for (size_t slot = 0; slot < table_.slots().size() && !drift.setting; ++slot) {
      if (differs_between(slot, usual, odd) && table_.declaration(odd, slot).is_setting())
        drift.setting = mismatch_of(slot, usual, odd);
    }
    return drift;
  }

  void note_drift(const std::set<Conflict>& conflicts) {
    for (const Conflict& conflict : conflicts) {
      if (!drift_) {
        drift_ = drift_of(conflict);
        must_last_ = !table_.groups()[conflict.group].is_declared || !is_even_;
        drift_tick_ = table_.tick();
      }
      std::optional<int64_t>& first_step = facts_[conflict.slot].first_step;
      if (first_step) continue;
      first_step =
          table_.tick() == drift_tick_
              ? drift_->first.first_step
              : table_.sighting(table_.holders(conflict.slot).front(), conflict.slot).moment.step;
    }
  }

  // Scripts often load the best weights, or an average, on the one rank that saves them.
  bool is_export_by_first_rank(const Conflict& conflict) const {
    const Members holders = table_.holders(conflict.slot);
    return table_.training(holders.front()).place.rank == 0 &&
           std::none_of(holders.begin() + 1, holders.end(), [&](size_t member) {
             return table_.cell(member, conflict.slot).has_changed;
           });
  }

  void conclude(const std::set<Conflict>& conflicts, ReplicaCheck& result) {
    describe_state(result);
    const bool parameters_agree = conflicts.empty() || conflicts.begin()->kind != Kind::kParameter;
    if (drift_ && parameters_agree && (must_last_ || table_.has_local_steps())) {
      result.warnings.add(
          finding::ReplicasMeetAgain{drift_->first.b->tensor.name, *drift_->first.first_step});
      drift_.reset();
      return;
    }
    if (conflicts.empty()) return;
    if (!drift_ && std::all_of(conflicts.begin(), conflicts.end(), [&](const Conflict& conflict) {
          return is_export_by_first_rank(conflict);
        })) {
      result.warnings.add(finding::FirstRankExports{table_.slots()[conflicts.begin()->slot].name});
      return;
    }
    note_drift(conflicts);
    for (const Conflict& conflict : conflicts) {
      const std::vector<Members> classes = classes_of(conflict);
      drift_->final.push_back(mismatch_of(conflict.slot, classes[0].front(), classes[1].front()));
      drift_->final.back().first_step = facts_[conflict.slot].first_step;
    }
  }

  void describe_state(ReplicaCheck& result) const {
    if (table_.members() < result.ranks) return;
    result.ranks = table_.members();
    result.replicated = 0;
    result.own.clear();
    for (size_t slot = 0; slot < facts_.size(); ++slot) {
      const auto& [name, kind] = table_.slots()[slot];
      if (facts_[slot].was_compared) {
        ++result.replicated;
      } else if ((kind == Kind::kParameter || kind == Kind::kBuffer) &&
                 !table_.agree(table_.holders(slot), slot)) {
        result.own.push_back(name);
      }
    }
  }

  ReplicaTable table_;
  const NamePredicate& wanted_;
  NameFilter shared_names_;
  bool was_stopped_;
  bool is_even_;  // every rank took the same number of steps
  std::vector<SlotFacts> facts_;
  std::vector<std::vector<Expectation>> expected_;  // by group and slot
  std::optional<ReplicaDrift> drift_;
  int64_t drift_tick_ = 0;
  bool must_last_ = false;  // the drift counts only if the final parameters still show it
};

}  // namespace

ReplicaCheck check_replicas(const Recording& recording, const NamePredicate& wanted) {
  ReplicaCheck result;
  // The survivors of a failure stand at whatever step it caught them.
  if (!recording.defect().empty()) return result;
  for (const Job& job : jobs_of(recording)) JobCheck(recording, job, wanted).run(result);
  return result;
}

}  // namespace traindiff::compare
