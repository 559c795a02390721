#include "causes/knob_pins.hpp"

#include <algorithm>

#include "causes/evidence/needs.hpp"
#include "launch/settings/knobs.hpp"

namespace traindiff::causes {
namespace {

std::string label_of(const launch::Knob& knob) {
  return knob.pin->empty() ? "unset " + knob.name : knob.name + "=" + *knob.pin;
}

// Those of the CPU's libraries seldom matter, and would slow the search for what does.
bool is_likely(const launch::Knob& knob, const Recording& run) {
  return !knob.needs.empty() && std::count(knob.needs.begin(), knob.needs.end(), "x86") == 0 &&
         uses(run, knob.needs);
}

}  // namespace

Cause cause_of_knob(const std::string& name, std::string evidence) {
  const launch::Knob& knob = *launch::find_knob(name);
  const auto& [id, summary, fix] = knob.mends.value();
  Cause cause = worded(new_cause(id, std::move(evidence), name), summary,
                       fix.empty() ? label_of(knob) + "  # before the command" : fix);
  if (!knob.is_switch()) cause.variables = {name};
  return cause;
}

std::vector<CausePin> knob_pins(CauseId id, const FirstRuns& runs) {
  std::vector<CausePin> pins;
  for (const launch::Knob& knob : launch::all_knobs()) {
    if (!knob.mends || knob.mends->cause != id) continue;
    if ((knob.is_switch() ? switch_of : variable_of)(runs.first, knob.name) == knob.pin) continue;
    const auto apply = [&knob](launch::Setup& setup, bool) {
      knob.pin->empty() ? setup.unset(knob.name) : setup.set(knob.name, *knob.pin);
    };
    pins.push_back({.pin = {label_of(knob), reach_if(is_likely(knob, runs.first)), apply},
                    .cause = cause_of_knob(knob.name)});
  }
  return pins;
}

}  // namespace traindiff::causes
