#include <fmt/core.h>

#include "base/byte_size.hpp"
#include "base/text.hpp"
#include "render/phrases.hpp"
#include "render/wording/areas.hpp"

namespace traindiff::render {
namespace {

using namespace finding;
using fmt::format;

std::string quantity_phrase(const Quantity& what) {
  constexpr std::array kStarts = {"the input of ",    "the output of ",   "the ",
                                  "the gradient of ", "the update of ",   "parameter ",
                                  "buffer ",          "optimizer state ", "the logged value "};
  static_assert(kStarts.size() == static_cast<size_t>(Role::kLogged) + 1);
  return kStarts.at(static_cast<size_t>(what.role)) + what.name;
}

std::string bound_phrase(const Bound& bound) {
  return bound ? tolerance_phrase(*bound) : "the measured rounding noise";
}

std::string counts_phrase(const StepCounts& steps) {
  return format("A takes {} and B {}", counted(steps.a, "step"), steps.b);
}

std::string agreeing_before(int64_t step) {
  return step > 1 ? format("; the sides agree up to step {}", step - 1) : "";
}

std::string place_of(const RandomOp& random) {
  return random.op + (random.after.empty() ? "" : " after " + random.after);
}

struct Wording {
  std::string operator()(const SidesIdentical& it) const {
    return format("A and B agree bit for bit: {}, {}", counted(it.steps, "step"),
                  counted(it.tensors, "tensor"));
  }
  std::string operator()(const SidesClose& it) const {
    return format("A and B agree within {}: {}, {}{}", bound_phrase(it.bound),
                  counted(it.steps, "step"), counted(it.tensors, "tensor"),
                  it.bound ? "" : format(", at most {} times the noise", brief_number(it.ratio)));
  }
  std::string operator()(const StartDiffers& it) const {
    return quantity_phrase(it.what) + " differs before the first step";
  }
  std::string operator()(const LeavesBound& it) const {
    return format("{} differs by more than {} at step {}{}", quantity_phrase(it.what),
                  bound_phrase(it.bound), it.step,
                  it.ratio ? format(", by a factor of {}", brief_number(*it.ratio)) : "");
  }
  std::string operator()(const BatchesDiffer& it) const {
    return format(
        "the two sides got different batches at step {}, so their code cannot be compared",
        it.step);
  }
  std::string operator()(ModelsDiffer) const {
    return "the two models do not have the same parameters and buffers";
  }
  std::string operator()(const RanksPart& it) const {
    return format("the ranks of {} diverge from each other at step {}", it.side, it.step);
  }
  std::string operator()(const OtherStepCounts& it) const { return counts_phrase(it.steps); }
  std::string operator()(const SharedStepsAgree& it) const {
    return format("{}; the first {} agree within {}", counts_phrase(it.steps), it.shared,
                  bound_phrase(it.bound));
  }
  std::string operator()(MapMayBeAtFault) const {
    return "the first step differs, but the tensors may have been paired wrongly";
  }
  std::string operator()(BothUseDropout) const {
    return "both sides use dropout or other random numbers, and drew different ones";
  }
  std::string operator()(const BothReachNan& it) const {
    return format("both sides produce NaN or infinity at step {}{}", it.step,
                  agreeing_before(it.step));
  }
  std::string operator()(const NoiseSwamps& it) const {
    return format("rounding noise is too large for a comparison from step {} on{}", it.step,
                  agreeing_before(it.step));
  }
  std::string operator()(const SideGaveNothing& it) const {
    return it.label + " gave nothing to compare";
  }

  std::string operator()(const MoreMapsFit& it) const {
    return format("{} pairings of the tensors were tried, and more would fit their shapes; {}",
                  it.tried, kGiveMap);
  }
  std::string operator()(const OrderOfUseUnseen& it) const {
    return format(
        "{} is one of several tensors of its size, and the order in which they are used was not "
        "recorded; {}",
        it.name, kGiveMap);
  }
  std::string operator()(const RandomOpsOnBothSides& it) const {
    return format(
        "A draws random numbers in {}, and B in {}; {}", place_of(it.a), place_of(it.b),
        it.is_aligned
            ? "B could not be given A's random numbers, so set the dropout rates to 0 on both sides"
            : "--align gives B the same random numbers as A");
  }
  std::string operator()(BatchesCannotBeAligned) const {
    return "B could not be given A's batches; generate and order the data on both sides with one "
           "seeded generator, or load it from one file";
  }
  std::string operator()(const UnknownShards& it) const {
    return format(
        "the ranks of {} hold different values of {}, which do not combine into any tensor of the "
        "other side; compare an unsharded run, or use --exact",
        it.side, it.name);
  }
  std::string operator()(const EndedBeforeVerdict& it) const {
    return format("{} before both sides and their rounding noise were measured; {}",
                  it.is_interrupted ? "the comparison was interrupted" : "--budget ran out",
                  it.largest_gap ? format("so far, their tensors differ by at most {} (relative). "
                                          "Give more time, or use --steps",
                                          brief_number(*it.largest_gap))
                                 : "give more time, or use --steps");
  }
  std::string operator()(TrainingDiverges) const { return "lower the learning rate"; }
  std::string operator()(const RerunsPartAsFar& it) const {
    return it.step > 1 ? format(
                             "changing the initial weights by one ULP already moves a run as far "
                             "as a bug would; compare with --steps {}, or at a lower learning rate",
                             it.step - 1)
                       : "one side is not reproducible; run 'traindiff explain' on its command to "
                         "find out why";
  }
  std::string operator()(EmptyMap) const { return "no tensor of A could be paired with one of B"; }
  std::string operator()(LoopOfUpdates) const {
    return "updates inside a JAX loop count as one step; use a Python loop instead";
  }
  std::string operator()(NoStepToCompare) const {
    return "no training step or forward pass was detected; to compare saved checkpoints, use "
           "'traindiff diff --match-layouts'";
  }

  std::string operator()(const AllowedVariance& it) const {
    return "tolerated: one side's running variance is unbiased, as in PyTorch, and the other's "
           "biased, as in Flax, in " +
           listed(it.names, 2);
  }
  std::string operator()(const AllowedFlip& it) const {
    return format(
        "tolerated: rounding flips a ReLU or a maximum at step {}, as it does between reruns of A",
        it.step);
  }
  std::string operator()(const AllowedBias& it) const {
    return format(
        "tolerated: a difference is at most about twice a side's own error against a float64 run, "
        "as with long sums, so the tolerance is {:.1f} times wider",
        it.factor);
  }
  std::string operator()(const AllowedMagnification& it) const {
    return format(
        "tolerated: the optimizer's state magnifies rounding, as it does between reruns of A, so "
        "the tolerance for it and for the updates is up to {:.1f} times wider",
        it.factor);
  }
  std::string operator()(const AllowedSmallGradients& it) const {
    return format(
        "tolerated: at step {}, the optimizer makes full-size updates from gradients so close to "
        "zero that rounding decides their sign",
        it.step);
  }
  std::string operator()(const AllowedGradientFactor& it) const {
    return format(
        "tolerated: B's gradients are {:.4g} times A's at step {}, as with clipping, loss scaling "
        "or accumulation, and the updates agree",
        it.factor, it.step);
  }
  std::string operator()(const AllowedLoss& it) const {
    return format("tolerated: B's loss is {:.4g} times A's at step {}, and the updates agree",
                  it.factor, it.step);
  }
  std::string operator()(const AllowedUnits& it) const {
    return format("tolerated: B stores {:.4g} times {}, and the updates agree", it.factor,
                  quantity_phrase(it.what));
  }
  std::string operator()(const AllowedLayerEdges& it) const {
    return "tolerated: layer inputs or outputs that differ without affecting any gradient, in " +
           listed(it.names, 2);
  }

  std::string operator()(LossUnseen) const {
    return "the loss, which was not recorded on both sides";
  }
  std::string operator()(GradientsUnseen) const {
    return "the gradients, which were not recorded on both sides";
  }
  std::string operator()(const ParameterAndBuffer& it) const {
    return it.name + ", a parameter on one side and a buffer on the other";
  }
  std::string operator()(const UnpairedOptimizerState& it) const {
    return format(
        "optimizer state with no counterpart (checked only through its effect on the updates): {}",
        listed(it.names));
  }
  std::string operator()(const LargeOptimizerState& it) const {
    return format(
        "optimizer state of large tensors (checked only through its effect on the updates): {}",
        listed(it.names));
  }
  std::string operator()(BatchesReplaced) const {
    return "B's own data loading, because B was given A's batches";
  }
  std::string operator()(const LoneLoggedValues& it) const {
    return format("values that only one side logs: {}", listed(it.names));
  }
  std::string operator()(const ExtraLoggedValues& it) const {
    return format("the last {} of {}, which only {} logs", counted(it.count, "value"), it.name,
                  it.are_in_a ? "A" : "B");
  }
  std::string operator()(const UntrainedLoneTensors& it) const {
    return format("untrained tensors that only one side has: {}", listed(it.names));
  }
  std::string operator()(const UnfollowedState& it) const {
    return format("integer state, or state created after the first step: {}", listed(it.names));
  }
  std::string operator()(const ValuesDoNotFit& it) const {
    return format(
        "a comparison stores every value of a step from up to four runs, which does not fit within "
        "{} or half of the free space; give a larger --disk, --out on a larger disk, or --exact",
        byte_size_text(it.disk));
  }

  std::string operator()(const LaterSteps& it) const {
    return format("any steps after step {}; {}", it.last,
                  it.would_fill_disk ? "their values would not fit within --disk or the free space"
                                     : "--steps N compares more");
  }

  std::string operator()(BatchesUnseen) const {
    return "traindiff could not compare the batches; check that they are the same";
  }
  std::string operator()(const EachCallIsAStep& it) const {
    return counts_phrase(it.steps) + "; each optimizer call counts as a step";
  }
  std::string operator()(const CoarseUpdates& it) const {
    return format(
        "at this precision, an error of {:.0f}% in the first update would go unnoticed; compare in "
        "float32 to check the optimizer",
        100 * it.tolerance);
  }
  std::string operator()(const Aligned& it) const {
    std::vector<std::string> parts = {"initial weights"};
    if (it.seeds > 0) parts.push_back(counted(it.seeds, "seed"));
    if (it.order) parts.emplace_back("order of examples");
    if (it.batches) parts.emplace_back("batches");
    if (it.draws > 0) parts.push_back(counted(it.draws, "random draw"));
    return "copied from A to B: " + joined(parts, ", ");
  }
  std::string operator()(const NearerToFloat64& it) const {
    const bool is_tie = std::max(it.a, it.b) < 1.25 * std::min(it.a, it.b);
    return format("{} a float64 run: the first step's gradients are off by {} in A and {} in B",
                  is_tie ? "both sides are about equally close to"
                         : format("{} is closer to", it.a < it.b ? "A" : "B"),
                  brief_number(it.a), brief_number(it.b));
  }
  std::string operator()(WasInterrupted) const {
    return "interrupted; the report shows what was known by then";
  }
  std::string operator()(const MapWritten& it) const {
    return "the full pairing of tensors, which you can edit and pass to --map: " + it.path;
  }
  std::string operator()(const Perturbed& it) const {
    return format("--perturb-init changed the constant initial values of {} on both sides",
                  counted(it.tensors, "tensor"));
  }
  std::string operator()(IdleGradients) const {
    return "some gradients are zero in the first step, which can hide bugs; try --perturb-init";
  }
  std::string operator()(const TryFewerSteps& it) const {
    return format("the same command with --steps {}", it.steps);
  }
};

}  // namespace

std::optional<std::string> words_about_ports(const Finding& found) {
  return words_among(OfPorts(), found, Wording());
}

}  // namespace traindiff::render
