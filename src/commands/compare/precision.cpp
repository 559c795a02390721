#include "commands/compare/precision.hpp"

#include <algorithm>
#include <cmath>

#include "commands/compare/faults/compiler.hpp"

namespace traindiff::commands::parity {
namespace {

double epsilon_of_weights(const FullRun& run) {
  double epsilon = 0;
  for (const Declaration& tensor : run.tensors(0, Kind::kParameter))
    epsilon = std::max(epsilon, compare::epsilon_of(tensor.dtype));
  return run.takes_values() ? epsilon : HUGE_VAL;
}

bool is_narrow(const note::Op& op) { return op.dtype == "bfloat16" || op.dtype == "float16"; }

// A script may name a narrower type where the agent cannot widen it.
bool was_in_float64(const FullRun& run) {
  const std::vector<note::Op> ops = run.recording().notes<note::Op>();
  return std::any_of(ops.begin(), ops.end(),
                     [](const note::Op& op) { return op.module && op.dtype == "float64"; }) &&
         std::none_of(ops.begin(), ops.end(),
                      [](const note::Op& op) { return op.module && is_narrow(op); });
}

Run run_in_float64(SideLauncher& launcher, Side side, const FullRun& own, int64_t steps,
                   RequestList requests) {
  if (!own.takes_values()) return nullptr;
  try {
    return launcher.run(side, {.purpose = "in float64",
                               .steps = steps,
                               .requests = requests.add(request::Float64()),
                               .like = &own});
  } catch (const SideFailed&) {
    return nullptr;  // Some ops have no such kernel.
  }
}

}  // namespace

Run run_without_rounding(SideLauncher& launcher, Side side, const FullRun& own, int64_t steps) {
  const std::vector<note::Op> ops = own.recording().notes<note::Op>();
  const bool has_ops = !ops.empty() || own.recording().has<note::Compiled>();
  if (!has_ops || std::any_of(ops.begin(), ops.end(), is_narrow)) return nullptr;
  return run_in_float64(launcher, side, own, steps, {});
}

Finding distances_to_float64(SideLauncher& launcher, const Study& study) {
  const Side side =
      epsilon_of_weights(study.a) <= epsilon_of_weights(study.b) ? Side::kA : Side::kB;
  const FullRun& own = side == Side::kA ? study.a : study.b;
  if (study.judgement.gradient_factors.contains(1)) return {};
  const Run exact = run_in_float64(launcher, side, own, 1, uncompiled());
  if (!exact) return {};
  std::array<double, 3> squares{};
  for (const Track& track : study.tracks.all) {
    if (track.role != Role::kGradient) continue;
    const auto wanted = read_track(*exact, side, track, 1);
    const auto of_a = read_track(study.a, Side::kA, track, 1);
    const auto of_b = read_track(study.b, Side::kB, track, 1);
    if (!wanted || !of_a || !of_b) continue;
    squares[0] += std::pow(compare::distance(*wanted, *of_a), 2);
    squares[1] += std::pow(compare::distance(*wanted, *of_b), 2);
    squares[2] += compare::dot(*wanted, *wanted);
  }
  exact->remove_values();
  if (!(squares[2] > 0) || !was_in_float64(*exact)) return {};
  return finding::NearerToFloat64{std::sqrt(squares[0] / squares[2]),
                                  std::sqrt(squares[1] / squares[2])};
}

}  // namespace traindiff::commands::parity
