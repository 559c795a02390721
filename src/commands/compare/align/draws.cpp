#include "commands/compare/align/draws.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "commands/compare/given_values.hpp"
#include "commands/compare/inputs.hpp"
#include "compare/layouts/layout_search.hpp"

namespace traindiff::commands::parity {
namespace {

using Unit = DrawPairing::Unit;

constexpr std::string_view kPermutation = "permutation";

std::vector<Unit> units_of(const FullRun& run) {
  std::vector<Unit> units;
  std::map<std::string, size_t> places;
  for (const note::Draw& draw : run.recording().notes<note::Draw>()) {
    const auto [place, is_new] = places.emplace(draw.unit, units.size());
    if (is_new) units.push_back({draw});
    units[place->second].parts[draw.step].push_back(
        {static_cast<int>(draw.rank), draw.member, draw.micro_batch, draw.name,
         fmt::format("draw {} {} {}", draw.member, draw.micro_batch, draw.unit)});
  }
  for (Unit& unit : units) {
    for (auto& [step, parts] : unit.parts)
      parts = stored_parts(run, step, Kind::kActivation, parts);
    std::erase_if(unit.parts, [](const auto& each) { return each.second.empty(); });
  }
  std::erase_if(units, [](const Unit& unit) { return !unit.parts.contains(1); });
  return units;
}

// "bernoulli" for "bernoulli 0.9".
std::string kind_of(const Unit& unit) {
  return unit.first.family.substr(0, unit.first.family.find(' '));
}

int likeness(const Unit& x, const Unit& y) {
  const Shape& in_a = x.parts.at(1).front().shape;
  const Shape& in_b = y.parts.at(1).front().shape;
  if (x.first.family != y.first.family || (x.first.family == kPermutation && in_a != in_b))
    return 0;
  return 1 + (x.first.module == y.first.module ? 1 : 0) + (in_a.size() == in_b.size() ? 2 : 0) +
         (in_a.back() == in_b.back() ? 2 : 0);
}

// The pairs of the greatest likeness that keep the order of both sides.
std::map<size_t, size_t> pair_in_order(const std::vector<Unit>& a, const std::vector<Unit>& b) {
  std::vector best(a.size() + 1, std::vector<int>(b.size() + 1));
  const auto if_paired = [&](size_t i, size_t j) {
    return best[i + 1][j + 1] + likeness(a[i], b[j]);
  };
  for (size_t i = a.size(); i-- > 0;) {
    for (size_t j = b.size(); j-- > 0;)
      best[i][j] = std::max({best[i + 1][j], best[i][j + 1], if_paired(i, j)});
  }
  std::map<size_t, size_t> pairs;
  for (size_t i = 0, j = 0; i < a.size() && j < b.size();) {
    if (likeness(a[i], b[j]) > 0 && best[i][j] == if_paired(i, j)) {
      pairs[j++] = i++;
    } else if (best[i][j] == best[i + 1][j]) {
      ++i;
    } else {
      ++j;
    }
  }
  return pairs;
}

// B's parts within A's numbers for the whole batch. The agent cuts off what its padding lacks.
// `usual` is the shape of those numbers in the first step, for which `parts` are known.
Assembly dealt(const Assembly& whole, const Shape& usual, const Parts& parts,
               const std::map<int, int64_t>& shares, const std::vector<int64_t>& order) {
  std::map<std::tuple<int64_t, int64_t, int64_t>, int64_t> places;
  std::vector<int64_t> place_of;
  for (const Part& part : parts) {
    const int64_t device = part.member == part.rank && shares.size() > 1 ? 0 : part.member;
    const std::tuple key(part.micro_batch, shares.at(part.rank), device);
    place_of.push_back(places.emplace(key, std::ssize(places)).first->second);
  }
  const auto count = std::ssize(places);
  const Shape& own = parts.front().shape;
  const size_t axis = own.size() > 2 && usual.size() > 2 && whole.grid.size() > 2 &&
                              own[0] == usual[0] && own[1] * count == usual[1]
                          ? 1
                          : 0;
  const bool is_replicated = count == 1 || own[axis] == usual[axis];
  const int64_t extent = whole.grid[axis];
  const int64_t rows = is_replicated ? extent : (extent + count - 1) / count;
  // The last batch of an epoch has fewer micro-batches, or a smaller last one.
  const bool has_one_member = parts.back().micro_batch + 1 == count;
  const int64_t stride =
      !is_replicated && has_one_member && own[axis] * count == usual[axis] ? own[axis] : rows;
  Assembly result{.grid = whole.grid, .shape = whole.grid, .dtype = whole.dtype};
  for (size_t i = 0; i < parts.size(); ++i) {
    Share share{parts[i].rank, parts[i].name, box_at({}, whole.grid), parts[i].key};
    const int64_t begin = is_replicated ? 0 : place_of[i] * stride;
    if (begin >= extent) continue;
    if (count > 1) share.picks[axis] = {{begin, std::min(stride, extent - begin)}};
    result.shares.push_back(std::move(share));
  }
  reorder(result, axis, order);
  return result;
}

}  // namespace

DrawPairing::DrawPairing(const FullRun& a, const FullRun& own_b)
    : a_(a),
      shares_of_b_(data_shares(own_b)),
      of_a_(units_of(a)),
      of_b_(units_of(own_b)),
      pairs_(pair_in_order(of_a_, of_b_)) {}

uint64_t DrawPairing::write(const fs::path& file, const std::vector<int64_t>& order) const {
  GivenValues given(file);
  for (const auto& [in_b, in_a] : pairs_) {
    const Parts& takers = of_b_[in_b].parts.at(1);
    const bool is_of_examples =
        kind_of(of_b_[in_b]) != "state" && kind_of(of_b_[in_b]) != kPermutation;
    const bool is_alike = of_a_[in_a].parts.at(1).size() == takers.size() && order.empty();
    for (const auto& [step, parts] : of_a_[in_a].parts) {
      if (is_of_examples && !is_alike) {
        const std::vector<Join> ways = ways_to_join(parts);
        const std::vector<Join> usual = ways_to_join(of_a_[in_a].parts.at(1));
        if (ways.empty() || usual.empty()) continue;
        const Assembly& whole = ways.front().assembly;
        given.add(step, dealt(whole, usual.front().assembly.grid, takers, shares_of_b_, order),
                  *a_.read(step, Kind::kActivation, whole));
        continue;
      }
      for (size_t i = 0; i < takers.size(); ++i) {
        const Part& part = parts[i % parts.size()];
        // As from channels first to channels last.
        const std::vector<compare::Layout> layouts =
            compare::axis_layouts(part.shape, takers[i].shape);
        const compare::View view(part.shape, {},
                                 layouts.empty() ? compare::Layout() : layouts.front());
        given.add(
            takers[i].rank, step, takers[i].key, part.dtype, view.shape(),
            view.gather(a_.values_of(*a_.sighting(part.rank, step, Kind::kActivation, part.name))));
      }
    }
  }
  return pairs_.size();
}

bool DrawPairing::are_given_in(const FullRun& b) const {
  for (const FullRun* run : {&a_, &b}) {
    if (first_random_op(*run) && !run->recording().has<note::Draw>()) return false;
  }
  std::array<std::set<std::string>, 2> lone;
  std::map<std::string, const Unit*> paired;  // by B's unit
  for (size_t i = 0; i < of_a_.size(); ++i) {
    if (std::none_of(pairs_.begin(), pairs_.end(),
                     [&](const auto& pair) { return pair.second == i; }))
      lone[0].insert(kind_of(of_a_[i]));
  }
  for (size_t i = 0; i < of_b_.size(); ++i) {
    if (pairs_.contains(i)) {
      paired[of_b_[i].first.unit] = &of_a_[pairs_.at(i)];
    } else {
      lone[1].insert(kind_of(of_b_[i]));
    }
  }
  for (std::set<std::string>& kinds : lone) kinds.erase(std::string(kPermutation));
  if (!lone[0].empty() && !lone[1].empty() && lone[0] != lone[1]) return false;
  const std::vector<note::Draw> draws = b.recording().notes<note::Draw>();
  return std::none_of(draws.begin(), draws.end(), [&](const note::Draw& draw) {
    return !draw.is_given && paired.contains(draw.unit) && draw.family != kPermutation &&
           paired.at(draw.unit)->parts.contains(draw.step);
  });
}

}  // namespace traindiff::commands::parity
