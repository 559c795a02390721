#include "commands/compare/inference/unshared.hpp"

#include <algorithm>
#include <set>

namespace traindiff::commands::parity::inference {
namespace {

// The units of one side at which it leaves what the sides share.
struct Departures {
  std::vector<size_t> rows;   // from their start
  std::vector<size_t> turns;  // within a sequence
  std::vector<size_t> warm_ups;
  std::vector<std::string> models;  // none of whose calls is shared
  std::set<uint64_t> followed;      // the contexts after which two or more tokens are its own
};

Departures departures_of(const compare::Units& units, const std::vector<bool>& is_shared,
                         bool is_b) {
  std::set<std::string> shared_models;
  for (size_t i = 0; i < units.all.size(); ++i) {
    if (is_shared[i]) shared_models.insert(units.pass_of(i).model);
  }
  const auto first_shared =
      static_cast<size_t>(std::find(is_shared.begin(), is_shared.end(), true) - is_shared.begin());
  Departures found;
  std::set<std::pair<uint64_t, uint64_t>> seen;
  for (size_t i = 0; i < units.all.size(); ++i) {
    const compare::Unit& unit = units.all[i];
    if (is_shared[i] || units.pass_of(i).outputs.empty()) continue;
    if (unit.previous && !is_shared[*unit.previous]) {
      found.followed.insert(units.all[*unit.previous].context);
    } else if (!seen.emplace(unit.context, unit.previous ? 0 : unit.sequence).second) {
      continue;
    } else if (unit.previous) {
      found.turns.push_back(i);
    } else if (!shared_models.empty() && !shared_models.contains(units.pass_of(i).model)) {
      add_once(found.models, units.pass_of(i).model);
    } else if (first_shared < is_shared.size() &&
               (unit.is_in_constant_row || (is_b && unit.pass < units.all[first_shared].pass))) {
      found.warm_ups.push_back(i);
    } else {
      found.rows.push_back(i);
    }
  }
  return found;
}

// Where both go on from the same text, with other tokens. Such turns are taken off the lists.
void judge_forks(const Pairing& pairing, const Tokens& tokens, const Allowance& allowance,
                 Departures& a, Departures& b, Unshared& result) {
  std::erase_if(a.turns, [&](size_t in_a) {
    const compare::Unit& own = pairing.a.all[in_a];
    const auto fork = std::find_if(b.turns.begin(), b.turns.end(), [&](size_t in_b) {
      return pairing.b.all[*pairing.b.all[in_b].previous].context ==
             pairing.a.all[*own.previous].context;
    });
    if (fork == b.turns.end()) return false;
    const finding::NextTokenDiffers found{own.position, own.id, pairing.b.all[*fork].id};
    if (tokens.is_near_tie(*own.previous, found.a, found.b)) {
      result.skipped.add(finding::TokensAfterTie());
    } else if (allowance.is_coarse()) {
      result.doubts.add(found);  // Its rounding is enough to change a sample or a beam.
    } else if (!result.difference) {
      result.difference = found;
      result.first_in_b = *fork;
    }
    b.turns.erase(fork);
    return true;
  });
}

// The last token of a text need not be given to the model, so one more on one side is nothing.
void add_longer_sequences(const compare::Units& units, Departures& side) {
  std::copy_if(side.turns.begin(), side.turns.end(), std::back_inserter(side.rows),
               [&](size_t unit) { return side.followed.contains(units.all[unit].context); });
}

}  // namespace

Unshared judge_unshared(const Pairing& pairing, const Tokens& tokens, const Allowance& allowance) {
  Departures a = departures_of(pairing.a, pairing.is_shared[0], false);
  Departures b = departures_of(pairing.b, pairing.is_shared[1], true);
  Unshared result;
  judge_forks(pairing, tokens, allowance, a, b, result);
  add_longer_sequences(pairing.a, a);
  add_longer_sequences(pairing.b, b);
  // What one side ran after the other was stopped has no counterpart for that reason.
  for (const bool is_a : {true, false}) {
    const Recording& run = (is_a ? pairing.a : pairing.b).log->recording();
    if (!run.manifest().outcome.stopped || pairing.pairs.empty()) continue;
    result.skipped.add(finding::LaterPasses{is_a, run.steps()});
    const std::vector<bool>& is_shared = pairing.is_shared.at(is_a ? 1 : 0);
    const auto end = static_cast<size_t>(is_shared.rend() -
                                         std::find(is_shared.rbegin(), is_shared.rend(), true));
    std::erase_if((is_a ? b : a).rows, [&](size_t unit) {
      return unit >= end || (is_a ? pairing.b : pairing.a).all[unit].previous;
    });
  }
  if (!a.rows.empty()) b.rows.insert(b.rows.begin(), b.warm_ups.begin(), b.warm_ups.end());
  if (!a.rows.empty() && !b.rows.empty()) {
    result.difference = finding::InputsDiffer{a.rows.size(), b.rows.size()};
    result.first_in_b = b.rows.front();
    return result;
  }
  for (const bool is_a : {true, false}) {
    const Departures& own = is_a ? a : b;
    if (!own.rows.empty()) result.doubts.add(finding::OneSidedRows{is_a, own.rows.size()});
    if (!own.warm_ups.empty()) result.skipped.add(finding::WarmUpRows{{is_a, own.warm_ups.size()}});
    // A later stage that both sides have is given other inputs.
    (a.models.empty() || b.models.empty() ? result.skipped : result.doubts)
        .add_names<finding::OneSidedModels>(own.models);
  }
  return result;
}

}  // namespace traindiff::commands::parity::inference
