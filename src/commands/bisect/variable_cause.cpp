#include "commands/bisect/variable_cause.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "causes/definition.hpp"
#include "launch/settings/knobs.hpp"
#include "launch/settings/secrets.hpp"

namespace traindiff::commands {
namespace {

using experiment::Choice;

std::string fix_for(const std::string& name, const Settings& mended) {
  const auto value = mended.find(name);
  if (!launch::is_variable_name(name)) {
    return value == mended.end()  ? "leave out " + name
           : name == kSeedSetting ? name + " " + value->second
                                  : fmt::format("--set {}={}", name, value->second);
  }
  if (value == mended.end()) return "unset " + name;
  return fmt::format("export {}={}", name,
                     shell_quoted(launch::storable_value(name, value->second)));
}

}  // namespace

std::vector<std::string> describe_variables(const Inquiry& inquiry, const Choice& changes) {
  std::vector<std::string> descriptions;
  for (const size_t position : inquiry.sides.mixture(changes).variables)
    descriptions.push_back(inquiry.sides.variable_at(position)->description());
  return descriptions;
}

void name_variables(Cause& cause, const Inquiry& inquiry, const Choice& changes) {
  for (const size_t position : inquiry.sides.mixture(changes).variables)
    add_once(cause.variables, inquiry.sides.variable_at(position)->variable);
}

std::vector<std::string> fixes_for_variables(const Inquiry& inquiry, const Choice& changes) {
  const BisectSides& sides = inquiry.sides;
  const Settings mended = sides.variables().with(
      sides.mixture(experiment::without(sides.everything(), changes)).variables);
  std::vector<std::string> fixes;
  for (const size_t position : sides.mixture(changes).variables)
    add_once(fixes, fix_for(sides.variable_at(position)->variable, mended));
  return fixes;
}

experiment::Proof prove_variables(Inquiry& inquiry, const Culprits& culprits, const Choice& unit) {
  const Choice all = inquiry.ties.with_needed(changes_of(culprits));
  const Mixture with = inquiry.mixture(all);
  const Mixture without = inquiry.mixture(experiment::without(all, unit));
  return inquiry.prover.prove(
      [&](bool with_it) {
        const Effect effect = inquiry.samples.effect_of_new_run(
            with_it ? with : without,
            inquiry.launch(with_it ? "with the change" : "without the change"));
        if (effect == Effect::kUnclear) return experiment::RunOutcome::kUnclear;
        return effect == inquiry.sought || effect == Effect::kFailure
                   ? experiment::RunOutcome::kOdd
                   : experiment::RunOutcome::kUsual;
      },
      {1, 1});
}

std::string consequence(const Inquiry& inquiry) {
  return inquiry.sought == Effect::kFailure ? " makes the command fail" : " changes the result";
}

bool add_variable_cause(Inquiry& inquiry, const Culprits& culprits) {
  Cause& cause = inquiry.report.causes.emplace_back(
      causes::new_cause(CauseId::kEnvironment, "found by bisection, and not yet confirmed"));
  const Choice changes =
      experiment::without(inquiry.ties.with_needed(changes_of(culprits)), inquiry.base);
  name_variables(cause, inquiry, changes);
  cause.summary =
      joined(describe_variables(inquiry, changes), " together with ") + consequence(inquiry);
  cause.fix =
      joined(fixes_for_variables(inquiry, inquiry.ties.with_dependents(culprits.front())), "; ");

  experiment::Proof all{.holds = true};
  for (auto unit = culprits.begin(); all.holds && unit != culprits.end(); ++unit) {
    const experiment::Proof proof = prove_variables(inquiry, culprits, *unit);
    all = {proof.holds,
           {all.with.runs + proof.with.runs, all.with.odd + proof.with.odd},
           {all.without.runs + proof.without.runs, all.without.odd + proof.without.odd}};
  }
  if (culprits.size() == 1 && all.without.odd > 0) throw DoesNotRepeat{finding::GoodSideVaries()};
  cause.proved = all.holds;
  cause.evidence = fmt::format(
      "with only {} changed, {} of {} {}; without {}, {} of {}",
      changes.size() > 1 ? "these" : "this", all.with.odd, counted(all.with.runs, "run"),
      inquiry.sought == Effect::kFailure ? "fail" : "differ from the good side",
      culprits.size() > 1  ? "any one of them"
      : changes.size() > 1 ? "them"
                           : "it",
      all.without.odd, all.without.runs);
  return all.holds;
}

}  // namespace traindiff::commands
