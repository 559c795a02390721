// An order follows memory addresses.
#include <algorithm>

#include "causes/definition.hpp"
#include "causes/locators/place.hpp"
#include "causes/locators/statements.hpp"
#include "causes/native_pins.hpp"
#include "launch/process/process.hpp"

namespace traindiff::causes {
namespace {

using What = note::Unordered::What;

bool parameters_are_reordered(const Evidence& evidence) {
  const std::vector<note::Order> in_a = evidence.a.notes<note::Order>();
  const std::vector<note::Order> in_b = evidence.b.notes<note::Order>();
  const auto [a, b] = std::mismatch(
      in_a.begin(), in_a.end(), in_b.begin(), in_b.end(),
      [](const auto& left, const auto& right) { return left.digest == right.digest; });
  return a != in_a.end() && b != in_b.end();
}

void suspect(const Evidence& evidence, Suspects& suspects) {
  // Under a fixed hash seed, only a set of objects can change its order.
  const std::vector<note::Unordered> lines =
      hashes_vary(evidence.a) ? unordered_code(evidence.a, {What::kObjects, What::kId})
                              : unordered_code(evidence.a, {What::kObjects, What::kId, What::kSet});
  const auto add = [&](Tier tier, const char* seen, const Site& site) {
    suspects.push_back({tier, placed(new_cause(CauseId::kAddressOrder, evidence.with_symptom(seen)),
                                     site, evidence.a)});
  };
  if (parameters_are_reordered(evidence)) {
    add(evidence.looks_like_rounding() ? Tier::kObserved : Tier::kPossible,
        "the optimizer holds the same parameters in a different order",
        lines.empty() ? Site() : lines.front().at);
  }
  for (const note::Unordered& code : lines) {
    const bool is_id = code.what == What::kId;
    add(is_id ? Tier::kFaint : Tier::kPossible,
        is_id ? "this line uses id()" : "this line iterates over a set", code.at);
  }
}

// Addresses repeat only if hashes do, and if nothing moves objects about.
void fix_addresses(launch::Setup& setup, bool is_varied) {
  if (!setup.requests.has(request::Shake())) setup.set("PYTHONHASHSEED", "0");
  setup.requests.remove(request::Shake());
  if (is_varied) setup.requests.add(request::Shake());
  setup.set("aslr", "off");
}

std::vector<CausePin> pins(const FirstRuns& runs) {
  std::vector<CausePin> found;
  const auto add = [&](experiment::Pin pin) {
    found.push_back({std::move(pin), new_cause(CauseId::kAddressOrder), locate_by_varied_pin});
  };
  const bool uses_id = !unordered_code(runs.first, {What::kId}).empty();
  const auto fix_hashes = [uses_id](launch::Setup& setup, bool is_varied) {
    setup.requests.add(request::Identity{is_varied ? 1 : 0, uses_id});
  };
  if (runs.has_python()) add({"object hashes fixed", experiment::Reach::kOneSource, fix_hashes});
  if (!launch::can_fix_addresses()) return found;
  add({"memory addresses fixed", experiment::Reach::kEverything, fix_addresses});
  found.back().cause.subject = kAllAddresses;
  if (unordered_code(runs.first, {What::kObjects, What::kId, What::kSet}).empty())
    found.back().cause.fix = "sort this line's result by a key of your own";
  return found;
}

}  // namespace

Definition define_address_order() {
  return {
      .summary = "an order depends on memory addresses, as when iterating over a set of objects",
      .fix = "list(dict.fromkeys(items))  # keeps the order, unlike set(items)",
      .suspect = suspect,
      .pins = pins};
}

}  // namespace traindiff::causes
