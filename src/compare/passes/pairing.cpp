#include "compare/passes/pairing.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

namespace traindiff::compare {
namespace {

constexpr size_t kMostCandidates = 256;
constexpr double kPlainlyAlike = 1e-5;
constexpr double kInputRounding = 1e-5;

double input_tolerance(const PassLog& a, const PassLog& b) {
  double tolerance = kInputRounding;
  for (const PassLog* log : {&a, &b}) {
    for (const Pass& pass : log->passes()) {
      if (const Array* input = main_input(pass))
        tolerance = std::max(tolerance, epsilon_of(input->dtype));
    }
  }
  return tolerance;
}

uint64_t whole_key(const Unit& unit) { return unit.context ^ (unit.sequence * 3); }

// As without a cache, where each call holds the text of the one before.
bool has_growing_calls(const Units& units) {
  std::unordered_set<uint64_t> ends;
  int grown = 0;
  for (const Unit& unit : units.all) {
    if (!unit.is_last) continue;
    grown += unit.previous && ends.contains(units.all[*unit.previous].context) ? 1 : 0;
    ends.insert(unit.context);
  }
  return grown > 1 && 2 * static_cast<size_t>(grown) >= ends.size();
}

bool has_outputs_at(const Units& units, size_t unit) {
  const std::vector<Array>& outputs = units.pass_of(unit).outputs;
  return std::any_of(outputs.begin(), outputs.end(),
                     [&](const Array& it) { return !units.slices(unit, it).empty(); });
}

// Among the units of the models that the other side has too.
double share_of(const Units& units, const std::vector<bool>& is_shared) {
  std::map<std::string, std::array<double, 2>>
      counts;  // of those that are not shared, and that are
  for (size_t i = 0; i < is_shared.size(); ++i)
    ++counts[units.pass_of(i).model][is_shared[i] ? 1 : 0];
  double shared = 0;
  double all = 0;
  for (const auto& [model, count] : counts) {
    shared += count[1];
    all += count[1] > 0 ? count[0] + count[1] : 0;
  }
  return shared / all;
}

}  // namespace

Pairing::Pairing(const PassLog& log_a, const PassLog& log_b) {
  RowCatalog catalog(input_tolerance(log_a, log_b));
  choose_readings(log_a, log_b, catalog);
  pair_up();
}

Pairing::Pairing(const PassLog& log_a, const PassLog& log_b,
                 const std::array<Reading, 2>& readings) {
  RowCatalog catalog(input_tolerance(log_a, log_b));
  a = read_units(log_a, readings[0], catalog);
  b = read_units(log_b, readings[1], catalog);
  mark_shared();
  pair_up();
}

// Another reading is believed only if it accounts for all of one side.
void Pairing::choose_readings(const PassLog& log_a, const PassLog& log_b, RowCatalog& catalog) {
  std::array<std::vector<Units>, 2> ways = {
      {{read_units(log_a, {}, catalog)}, {read_units(log_b, {}, catalog)}}};
  const auto score_of = [&](size_t in_a, size_t in_b) {
    a = ways[0][in_a];
    b = ways[1][in_b];
    return mark_shared();
  };
  double best = score_of(0, 0);
  if (best == 2) return;
  for (const Reading& each : other_readings(log_a))
    ways[0].push_back(read_units(log_a, each, catalog));
  for (const Reading& each : other_readings(log_b))
    ways[1].push_back(read_units(log_b, each, catalog));
  std::pair<size_t, size_t> chosen;
  for (size_t in_a = 0; in_a < ways[0].size() && best < 2; ++in_a) {
    for (size_t in_b = 0; in_b < ways[1].size() && best < 2; ++in_b) {
      const double score = score_of(in_a, in_b);
      const auto is_whole = [](const std::vector<bool>& side) {
        return std::count(side.begin(), side.end(), false) == 0;
      };
      if (score <= best || std::none_of(is_shared.begin(), is_shared.end(), is_whole)) continue;
      best = score;
      chosen = {in_a, in_b};
    }
  }
  score_of(chosen.first, chosen.second);
}

// Whether a token's output is the same however its sequence goes on.
bool Pairing::looks_back_only() const {
  constexpr int kMostLooks = 8;
  if (a.has_chains || b.has_chains || has_growing_calls(a) || has_growing_calls(b)) return true;
  std::unordered_map<uint64_t, size_t> starts;
  for (size_t i = 0; i < a.all.size(); ++i) {
    if (a.all[i].position == 0 && !a.all[i].is_last) starts.emplace(a.all[i].context, i);
  }
  const double rounding = std::max(kPlainlyAlike, 4 * std::max(a.log->epsilon(), b.log->epsilon()));
  int looks = 0;
  for (size_t i = 0; i < b.all.size() && looks < kMostLooks; ++i) {
    const auto start = starts.find(b.all[i].context);
    if (start == starts.end() || a.all[start->second].sequence == b.all[i].sequence) continue;
    ++looks;
    if (!(gap_of({start->second, i}) <= rounding)) return false;
  }
  return looks > 0;
}

// Gives the sum of the two sides' shares of units that are.
double Pairing::mark_shared() {
  looks_back_only_ = looks_back_only();
  double score = 0;
  for (const size_t side : {0, 1}) {
    const Units& own = side == 0 ? a : b;
    std::unordered_set<uint64_t> keys;
    for (const Unit& unit : (side == 0 ? b : a).all)
      keys.insert(looks_back_only_ ? unit.context : whole_key(unit));
    std::vector<bool>& shared = is_shared.at(side);
    shared.clear();
    bool has_outputs = false;
    for (const Unit& unit : own.all) {
      shared.push_back(keys.contains(looks_back_only_ ? unit.context : whole_key(unit)));
      has_outputs = has_outputs || (shared.back() && has_outputs_at(own, shared.size() - 1));
    }
    if (has_outputs) score += share_of(own, shared);
  }
  return score;
}

// Infinite where they have no output in common.
double Pairing::gap_of(const UnitPair& pair) const {
  const std::vector<Outputs> all = outputs(pair);
  double largest = all.empty() ? HUGE_VAL : 0;
  for (const Outputs& each : all)
    largest = std::max(largest, std::min(each.meet.gap.share(), 1e30));
  return largest;
}

// A unit's own input need not tell its partner, since a model may have further ones. So
// the candidates' outputs decide.
void Pairing::pair_side(size_t side) {
  const Units& own = side == 0 ? a : b;
  const Units& other = side == 0 ? b : a;
  const auto key_of = [&](const Unit& unit) {
    return looks_back_only_ ? unit.context : whole_key(unit);
  };
  std::unordered_map<uint64_t, std::array<std::vector<size_t>, 2>>
      by_key;  // with outputs, and without
  for (size_t i = 0; i < other.all.size(); ++i) {
    if (!other.pass_of(i).outputs.empty())
      by_key[key_of(other.all[i])][has_outputs_at(other, i) ? 0 : 1].push_back(i);
  }
  std::vector<bool> is_done(own.all.size());
  for (const UnitPair& pair : pairs) is_done[side == 0 ? pair.a : pair.b] = true;
  std::unordered_map<uint64_t, size_t> occurrences;
  for (size_t i = 0; i < own.all.size(); ++i) {
    const auto found = by_key.find(key_of(own.all[i]));
    if (found == by_key.end() || own.pass_of(i).outputs.empty()) continue;
    const bool is_judged = !found->second[0].empty() && has_outputs_at(own, i);
    const std::vector<size_t>& candidates = found->second[found->second[0].empty() ? 1 : 0];
    const size_t first = occurrences[found->first]++;
    if (is_done[i] || (side == 0 && !is_judged)) continue;
    std::optional<std::pair<double, UnitPair>> best;
    for (size_t k = 0;
         k < std::min(candidates.size(), kMostCandidates) && (!best || best->first > kPlainlyAlike);
         ++k) {
      const size_t partner = candidates[(first + k) % candidates.size()];
      const UnitPair pair = side == 0 ? UnitPair{i, partner} : UnitPair{partner, i};
      const double gap = is_judged && candidates.size() > 1 ? gap_of(pair) : 0;
      if (!best || gap < best->first) best = {gap, pair};
    }
    pairs.push_back(best->second);
  }
}

void Pairing::pair_up() {
  pair_side(1);
  pair_side(0);
  std::stable_sort(pairs.begin(), pairs.end(),
                   [](const UnitPair& left, const UnitPair& right) { return left.b < right.b; });
}

bool Pairing::ends_same_batch(const UnitPair& pair) const {
  const Unit& unit = b.all[pair.b];
  const Array* in_a = main_input(a.pass_of(pair.a));
  const Array* in_b = main_input(b.pass_of(pair.b));
  return unit.is_last && unit.row + 1 == b.frames[unit.pass].rows && in_a != nullptr &&
         in_b != nullptr && in_a->digest == in_b->digest;
}

std::optional<Meet> Pairing::meet(const UnitPair& pair, const Array& in_a, const Array& in_b,
                                  bool may_be_moved) const {
  std::vector<Slice> of_a = a.slices(pair.a, in_a);
  std::vector<Slice> of_b = b.slices(pair.b, in_b);
  // What a batch has only once, such as its loss, can be judged where the batches are the same.
  if (of_a.empty() && of_b.empty() && ends_same_batch(pair)) {
    of_a = {whole(in_a.shape)};
    of_b = {whole(in_b.shape)};
  }
  for (Slice& slice : of_b) {
    const auto fitting = std::find_if(
        of_a.begin(), of_a.end(), [&](const Slice& each) { return each.size() == slice.size(); });
    if (fitting == of_a.end()) continue;
    Meet best{.slice = std::move(slice)};
    best.b = b.log->read(in_b, best.slice);
    std::vector<Values> layouts = layouts_of(a.log->read(in_a, *fitting), fitting->free_shape(),
                                             best.slice.free_shape(), may_be_moved);
    if (layouts.front().size() != best.b.size()) return std::nullopt;
    for (Values& values : layouts) {
      const Gap gap = gap_between(values, best.b);
      if (!best.a.empty() && !(gap.distance < best.gap.distance)) continue;
      best.gap = gap;
      best.a = std::move(values);
    }
    return best;
  }
  return std::nullopt;
}

std::vector<Pairing::Outputs> Pairing::outputs(const UnitPair& pair) const {
  const Pass& in_a = a.pass_of(pair.a);
  const Pass& in_b = b.pass_of(pair.b);
  const auto namesake = [](const Pass& own, const Array& output, const Pass& other) {
    const auto found =
        std::find_if(other.outputs.begin(), other.outputs.end(),
                     [&](const Array& it) { return other.key_of(it) == own.key_of(output); });
    return found == other.outputs.end() ? nullptr : &*found;
  };
  std::vector<Outputs> found;
  for (const Array& output : in_a.outputs) {
    const Array* same = namesake(in_a, output, in_b);
    std::optional<Outputs> best;
    for (const Array& other : in_b.outputs) {
      const bool is_candidate =
          same != nullptr ? &other == same : namesake(in_b, other, in_a) == nullptr;
      std::optional<Meet> met = is_candidate && other.is_float() == output.is_float()
                                    ? meet(pair, output, other)
                                    : std::nullopt;
      if (met && (!best || met->gap.distance < best->meet.gap.distance))
        best = {&output, &other, std::move(*met)};
    }
    // After padding, a state is no longer that of the last token. What it is for shows later.
    if (best && !best->a->is_state && !best->b->is_state) found.push_back(std::move(*best));
  }
  // Of several outputs that have only the same one to go to, the nearest has it.
  const std::vector<Outputs> all = found;
  std::erase_if(found, [&](const Outputs& own) {
    return std::any_of(all.begin(), all.end(), [&](const Outputs& other) {
      return other.b == own.b && other.meet.gap.distance < own.meet.gap.distance;
    });
  });
  return found;
}

}  // namespace traindiff::compare
