#include "compare/replicas/replica_table.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "recording/layout.hpp"

namespace traindiff::compare {
namespace {

constexpr size_t kMostOpenLogs = 64;

std::string key_of(Kind kind, const std::string& name) { return static_cast<char>(kind) + name; }

}  // namespace

ReplicaTable::ReplicaTable(const std::vector<const Training*>& trainings) {
  members_.reserve(trainings.size());
  for (const Training* training : trainings) {
    members_.push_back({training, LogReader(layout::log(training->folder, training->place))});
    if (trainings.size() > kMostOpenLogs) members_.back().log.suspend();
  }
}

int64_t ReplicaTable::tick_of(const Member& member) {
  const Moment& moment = member.snapshot->moment;
  return moment.phase == Phase::kFinal ? kFinalTick : moment.step - member.training->first_step();
}

bool ReplicaTable::advance() {
  std::optional<int64_t> earliest;
  for (Member& member : members_) {
    if (std::exchange(member.is_taken, false)) {
      member.snapshot = member.log.next();
      if (members_.size() > kMostOpenLogs) member.log.suspend();
    }
    if (member.snapshot) earliest = std::min(earliest.value_or(kFinalTick), tick_of(member));
  }
  if (!earliest) return false;
  tick_ = *earliest;
  std::vector<bool> is_undecided;
  for (Member& member : members_) {
    if (member.snapshot && tick_of(member) == tick_) take_snapshot(member, is_undecided);
  }
  for (Member& member : members_) member.cells.resize(slots_.size());
  undecided_.clear();
  for (size_t slot = 0; slot < is_undecided.size(); ++slot) {
    if (is_undecided[slot]) undecided_.push_back(slot);
  }
  return true;
}

void ReplicaTable::take_snapshot(Member& member, std::vector<bool>& is_undecided) {
  member.is_taken = true;
  const std::vector<Declaration>& declarations = member.log.declarations();
  for (size_t id = member.slot_of_id.size(); id < declarations.size(); ++id)
    member.slot_of_id.push_back(slot_for(declarations[id].kind, declarations[id].name));
  read_notes(member);
  member.cells.resize(slots_.size());
  is_undecided.resize(slots_.size());
  for (const Entry& entry : member.snapshot->entries) {
    const size_t slot = member.slot_of_id[entry.id];
    Cell& cell = member.cells[slot];
    const bool is_new = cell.tick < 0;
    if (is_new) cell.initial = entry.digest;
    if (is_new || cell.id != entry.id) cell.is_bystander = declarations[entry.id].bystander;
    cell.has_changed = !is_new && cell.digest != entry.digest;
    cell.digest = entry.digest;
    cell.tick = tick_;
    cell.id = entry.id;
    if (cell.group != kUndecided || cell.is_bystander) continue;
    const Kind kind = slots_[slot].kind;
    if ((kind == Kind::kParameter && cell.has_changed) || kind == Kind::kOptimizer)
      is_undecided[slot] = true;
  }
}

void ReplicaTable::read_notes(Member& member) {
  for (const auto& notes = member.log.notes(); member.notes_read < notes.size();) {
    const std::optional<StoredNote> stored = StoredNote::parse(notes[member.notes_read++]);
    has_local_steps_ |= stored && stored->as<note::LocalSteps>();
    const auto replicas = stored ? stored->as<note::Replicas>() : std::nullopt;
    if (!replicas) continue;
    const int group =
        replicas->group.empty() ? kOwn : group_named(replicas->group, {replicas->basis, true});
    for (const auto& [kind, names] : {std::pair(Kind::kParameter, &replicas->parameter),
                                      {Kind::kBuffer, &replicas->buffer},
                                      {Kind::kOptimizer, &replicas->optimizer}}) {
      for (const std::string& name : *names) {
        if (name.empty()) continue;
        const size_t slot = slot_for(kind, name);
        member.cells.resize(slots_.size());
        member.cells[slot].group = group;
      }
    }
  }
}

size_t ReplicaTable::slot_for(Kind kind, const std::string& name) {
  const auto [found, added] = slot_numbers_.try_emplace(key_of(kind, name), slots_.size());
  if (added) slots_.push_back({name, kind});
  return found->second;
}

std::optional<size_t> ReplicaTable::find(Kind kind, const std::string& name) const {
  const auto found = slot_numbers_.find(key_of(kind, name));
  return found == slot_numbers_.end() ? std::nullopt : std::optional(found->second);
}

int ReplicaTable::group_named(const std::string& label, const Group& group) {
  const auto [found, added] =
      group_numbers_.try_emplace(label + '\n' + group.basis, static_cast<int>(groups_.size()));
  if (added) groups_.push_back(group);
  return found->second;
}

std::vector<size_t> ReplicaTable::holders(size_t slot) const {
  std::vector<size_t> found;
  for (size_t member = 0; member < members(); ++member) {
    if (is_seen(member, slot)) found.push_back(member);
  }
  return found;
}

bool ReplicaTable::agree(const std::vector<size_t>& members, size_t slot) const {
  return std::all_of(members.begin(), members.end(), [&](size_t member) {
    return is_seen(member, slot) && cell(member, slot).digest == cell(members.front(), slot).digest;
  });
}

const Declaration& ReplicaTable::declaration(size_t member, size_t slot) const {
  return members_[member].log.declarations()[cell(member, slot).id];
}

Sighting ReplicaTable::sighting(size_t member, size_t slot) const {
  const Snapshot& snapshot = *members_[member].snapshot;
  const auto entry =
      std::find_if(snapshot.entries.begin(), snapshot.entries.end(),
                   [&](const Entry& each) { return each.id == cell(member, slot).id; });
  return {training(member).place, snapshot.moment, declaration(member, slot), *entry};
}

}  // namespace traindiff::compare
