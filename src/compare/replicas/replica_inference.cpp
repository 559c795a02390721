#include "compare/replicas/replica_inference.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace traindiff::compare {
namespace {

using Members = std::vector<size_t>;

// Fewer values can come out equal by chance: Adam's first update is little more than a sign.
constexpr uint64_t kTellingElements = 64;
constexpr uint64_t kTellingGradientElements = 8;

class Inference {
 public:
  explicit Inference(ReplicaTable& table) : table_(table), everyone_(table.members()) {
    std::iota(everyone_.begin(), everyone_.end(), 0);
    for (const size_t slot : table.undecided())
      (table.slots()[slot].kind == Kind::kParameter ? parameters_ : optimizer_state_)
          .push_back(slot);
  }

  void run() {
    if (!parameters_.empty()) infer_parameters();
    for (const size_t slot : optimizer_state_) follow_owner(slot);
  }

 private:
  void infer_parameters() {
    const bool is_data_parallel = see_other_data();
    if (is_data_parallel && share_all_gradients()) {
      for (const size_t slot : parameters_)
        assign(everyone_, slot, "every rank applies the same gradients to it");
    }
    const bool all_in_step = std::all_of(parameters_.begin(), parameters_.end(), [&](size_t slot) {
      return 2 * equal_classes(table_, table_.holders(slot), slot).front().size() >
             table_.members();
    });
    for (const size_t slot : parameters_) group_by_update(slot, all_in_step);
    const bool were_left_out = is_data_parallel && all_began_as_copies() && any_is_kept_equal();
    for (const size_t slot : parameters_) {
      if (were_left_out && table_.holders(slot).size() == table_.members()) {
        assign(everyone_, slot,
               "it started equal on every rank, like the parameters that do stay equal");
      }
      set_group(table_.holders(slot), slot, ReplicaTable::kOwn);
    }
  }

  // Ranks that share out one model compute one loss from one batch.
  bool see_other_data() const {
    for (size_t slot = 0; slot < table_.slots().size(); ++slot) {
      const Kind kind = table_.slots()[slot].kind;
      if ((kind == Kind::kLoss || kind == Kind::kBatch) &&
          !table_.agree(table_.holders(slot), slot))
        return true;
    }
    return false;
  }

  std::optional<size_t> gradient_of(size_t slot) const {
    const std::optional<size_t> gradient = table_.find(Kind::kGradient, table_.slots()[slot].name);
    return gradient && !table_.holders(*gradient).empty() ? gradient : std::nullopt;
  }

  uint64_t elements_of(size_t slot) const {
    return element_count(table_.declaration(table_.holders(slot).front(), slot).shape);
  }

  bool share_all_gradients() const {
    return std::all_of(parameters_.begin(), parameters_.end(), [&](size_t slot) {
      const std::optional<size_t> gradient = gradient_of(slot);
      return gradient && table_.agree(everyone_, *gradient);
    });
  }

  bool began_equal(const Members& members, size_t slot) const {
    return std::all_of(members.begin(), members.end(), [&](size_t member) {
      return table_.cell(member, slot).initial == table_.cell(members.front(), slot).initial;
    });
  }

  void group_by_update(size_t slot, bool all_in_step) {
    const Members holders = table_.holders(slot);
    const std::optional<size_t> gradient = gradient_of(slot);
    if (!all_in_step &&
        elements_of(slot) < (gradient ? kTellingGradientElements : kTellingElements))
      return;
    for (const Members& equal : equal_classes(table_, holders, slot)) {
      if (equal.size() < 2 || !table_.cell(equal.front(), slot).has_changed ||
          (gradient && !table_.agree(equal, *gradient))) {
        continue;
      }
      const bool is_majority = 2 * equal.size() > holders.size() && began_equal(holders, slot);
      assign(is_majority ? holders : equal, slot,
             "it was equal on all ranks after its first update");
    }
  }

  bool all_began_as_copies() const {
    for (size_t slot = 0; slot < table_.slots().size(); ++slot) {
      const ReplicaTable::Cell& first = table_.cell(0, slot);
      if (table_.slots()[slot].kind == Kind::kParameter && first.group != ReplicaTable::kOwn &&
          !first.is_bystander && !began_equal(everyone_, slot)) {
        return false;
      }
    }
    return true;
  }

  bool any_is_kept_equal() const {
    for (size_t slot = 0; slot < table_.slots().size(); ++slot) {
      const int group = table_.cell(0, slot).group;
      const auto is_in_group = [&](size_t member) {
        return table_.cell(member, slot).group == group;
      };
      if (group >= 0 && std::all_of(everyone_.begin(), everyone_.end(), is_in_group)) return true;
    }
    return false;
  }

  // "layer.weight.exp_avg" belongs to "layer.weight".
  std::optional<size_t> owner_of(size_t slot) const {
    std::string name = table_.slots()[slot].name;
    for (size_t dot = name.rfind('.'); dot != std::string::npos; dot = name.rfind('.')) {
      name.resize(dot);
      if (const std::optional<size_t> owner = table_.find(Kind::kParameter, name)) return owner;
    }
    return std::nullopt;
  }

  // ZeRO and its like share out the state of parameters that are replicas.
  void follow_owner(size_t slot) {
    const std::optional<size_t> owner = owner_of(slot);
    const Members holders = table_.holders(slot);
    std::map<int, Members> by_group;
    for (const size_t member : holders)
      by_group[owner ? table_.cell(member, *owner).group : ReplicaTable::kOwn].push_back(member);
    for (const auto& [group, members] : by_group) {
      if (group == ReplicaTable::kUndecided) continue;
      const bool is_replica = members.size() > 1 && table_.agree(members, slot);
      set_group(members, slot, is_replica ? group : ReplicaTable::kOwn);
    }
  }

  void assign(const Members& members, size_t slot, const std::string& basis) {
    const std::string_view label(reinterpret_cast<const char*>(members.data()),
                                 members.size() * sizeof(size_t));
    set_group(members, slot, table_.group_named(digest_of_text(label).hex(), {basis, false}));
  }

  void set_group(const Members& members, size_t slot, int group) {
    for (const size_t member : members) {
      int& known = table_.cell(member, slot).group;
      if (known == ReplicaTable::kUndecided) known = group;
    }
  }

  ReplicaTable& table_;
  Members everyone_;
  std::vector<size_t> parameters_;
  std::vector<size_t> optimizer_state_;
};

}  // namespace

void infer_replicas(ReplicaTable& table) {
  // An edit after the last update is no sign of how the updates went.
  const bool is_update = table.tick() > 0 && table.tick() != ReplicaTable::kFinalTick;
  if (is_update && !table.undecided().empty()) Inference(table).run();
}

std::vector<Members> equal_classes(const ReplicaTable& table, const Members& members, size_t slot) {
  std::map<Digest, Members> by_digest;
  for (const size_t member : members) by_digest[table.cell(member, slot).digest].push_back(member);
  std::vector<Members> classes;
  classes.reserve(by_digest.size());
  for (auto& [digest, equal] : by_digest) classes.push_back(std::move(equal));
  std::sort(classes.begin(), classes.end(), [](const Members& left, const Members& right) {
    return std::pair(right.size(), left.front()) < std::pair(left.size(), right.front());
  });
  return classes;
}

}  // namespace traindiff::compare
