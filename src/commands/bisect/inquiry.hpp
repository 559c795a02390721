#pragma once

#include "commands/bisect/samples.hpp"
#include "experiment/proof.hpp"
#include "experiment/ties.hpp"

namespace traindiff::commands {

// What the parts of a bisection share once its sides are known to differ.
struct Inquiry {
  const BisectSides& sides;
  Samples& samples;
  const Comparer& compare;
  Effect sought;
  const Recording& bad_run;
  Report& report;
  experiment::Ties ties;
  experiment::Prover prover = experiment::Prover::without_second_tries();

  // The changes that are taken as made, and the run with just those, which others are judged by.
  experiment::Choice base;
  const Recording* base_run = nullptr;

  // The base, with these changes and all that they need.
  Mixture mixture(const experiment::Choice& chosen) const {
    return sides.mixture(ties.with_needed(experiment::united(base, chosen)));
  }

  Samples::Launch launch(std::string purpose) const {
    return {std::move(purpose), base_run, /*stops_at_difference=*/sought == Effect::kOtherBits};
  }
};

// Sets of changes that move as one, and that have the effect only all together.
using Culprits = std::vector<experiment::Choice>;

inline experiment::Choice changes_of(const Culprits& culprits) {
  experiment::Choice all;
  for (const experiment::Choice& unit : culprits) all = experiment::united(all, unit);
  return all;
}

// Thrown when both sides work, and the base with these changes does not.
struct MixtureFails {
  experiment::Choice changes;
};

// Thrown when runs under one and the same mixture contradict each other.
struct DoesNotRepeat {
  Finding reason;
};

}  // namespace traindiff::commands
