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
  return bound ? tolerance_phrase(*bound) : "the measured noise";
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
    return format("{} leaves {} at step {}{}", quantity_phrase(it.what), bound_phrase(it.bound),
                  it.step, it.ratio ? format(", by {} times", brief_number(*it.ratio)) : "");
  }
  std::string operator()(const BatchesDiffer& it) const {
    return format("the two sides got different batches at step {}, so their code cannot be judged",
                  it.step);
  }
  std::string operator()(ModelsDiffer) const {
    return "the two models do not have the same parameters and buffers";
  }
  std::string operator()(const RanksPart& it) const {
    return format("the ranks of {} part from each other at step {}", it.side, it.step);
  }
  std::string operator()(const OtherStepCounts& it) const { return counts_phrase(it.steps); }
  std::string operator()(const SharedStepsAgree& it) const {
    return format("{}; the first {} agree within {}", counts_phrase(it.steps), it.shared,
                  bound_phrase(it.bound));
  }
  std::string operator()(MapMayBeAtFault) const {
    return "the first step differs, but the map may be at fault";
  }
  std::string operator()(BothUseDropout) const {
    return "both sides use dropout or other random numbers, and did not draw the same";
  }
  std::string operator()(const BothReachNan& it) const {
    return format("both sides reach NaN or infinity at step {}{}", it.step,
                  agreeing_before(it.step));
  }
  std::string operator()(const NoiseSwamps& it) const {
    return format("noise swamps the comparison from step {} on{}", it.step,
                  agreeing_before(it.step));
  }
  std::string operator()(const SideGaveNothing& it) const {
    return it.label + " gave nothing to compare";
  }

  std::string operator()(const MoreMapsFit& it) const {
    return format("{} maps were tried, and more would fit the shapes; {}", it.tried, kGiveMap);
  }
  std::string operator()(const OrderOfUseUnseen& it) const {
    return format("{} is one of several of its size, and the order of their use was not seen; {}",
                  it.name, kGiveMap);
  }
  std::string operator()(const RandomOpsOnBothSides& it) const {
    return format("A draws random numbers in {}, and B in {}; {}", place_of(it.a), place_of(it.b),
                  it.is_aligned ? "B could not be given A's, so set those rates to 0 on both sides"
                                : "--align gives B those of A");
  }
  std::string operator()(BatchesCannotBeAligned) const {
    return "B could not be given A's batches; make the data and its order on both sides with one "
           "seeded generator, or load them from one file";
  }
  std::string operator()(const UnknownShards& it) const {
    return format(
        "the ranks of {} hold different values of {}, which make up no tensor of the other side; "
        "compare an unsharded run, or use --exact",
        it.side, it.name);
  }
  std::string operator()(const EndedBeforeVerdict& it) const {
    return format("{} before the sides and their noise were measured; {}",
                  it.is_interrupted ? "it was interrupted" : "--budget ran out",
                  it.largest_gap ? format("so far, they are at most {} apart, as a share of a "
                                          "tensor. Give more time, or use --steps",
                                          brief_number(*it.largest_gap))
                                 : "give more time, or use --steps");
  }
  std::string operator()(TrainingDiverges) const { return "lower the learning rate"; }
  std::string operator()(const RerunsPartAsFar& it) const {
    return it.step > 1
               ? format(
                     "reruns from weights one ULP apart part as far as the two sides could; "
                     "compare with --steps {}, or at a lower learning rate",
                     it.step - 1)
               : "a side does not repeat itself; 'traindiff explain' on its command finds why";
  }
  std::string operator()(EmptyMap) const { return "no tensor is in the map"; }
  std::string operator()(LoopOfUpdates) const {
    return "updates within a JAX loop count as one step; take them in a Python loop";
  }
  std::string operator()(NoStepToCompare) const {
    return "no training step or forward pass was seen; for the checkpoints that it writes, use "
           "'traindiff diff "
           "--match-layouts'";
  }

  std::string operator()(const AllowedVariance& it) const {
    return "allowed for: one side's running variance is unbiased, as PyTorch's, and the other's "
           "biased, as Flax's, in " +
           listed(it.names, 2);
  }
  std::string operator()(const AllowedFlip& it) const {
    return format(
        "allowed for: a ReLU or a maximum flips on rounding at step {}, as it does in reruns of A",
        it.step);
  }
  std::string operator()(const AllowedBias& it) const {
    return format(
        "allowed for: a gap is no more than about twice a side's own distance from a float64 run, "
        "as when a long sum rounds alike in every rerun, so the noise counts {:.1f} times",
        it.factor);
  }
  std::string operator()(const AllowedMagnification& it) const {
    return format(
        "allowed for: the optimizer's state magnifies rounding, as it does in reruns of A, so its "
        "noise and that of the updates count up to {:.1f} times",
        it.factor);
  }
  std::string operator()(const AllowedSmallGradients& it) const {
    return format(
        "allowed for: at step {}, the optimizer makes whole updates of gradients so near zero that "
        "their noise decides the sign",
        it.step);
  }
  std::string operator()(const AllowedGradientFactor& it) const {
    return format(
        "allowed for: B's gradients are {:.4g} times A's at step {}, as with clipping, a loss "
        "scale or accumulation, and the updates agree",
        it.factor, it.step);
  }
  std::string operator()(const AllowedLoss& it) const {
    return format(
        "allowed for: B's loss is {:.4g} times A's at step {}, and that does not reach the update",
        it.factor, it.step);
  }
  std::string operator()(const AllowedUnits& it) const {
    return format("allowed for: B keeps {:.4g} times {}, and the updates agree", it.factor,
                  quantity_phrase(it.what));
  }
  std::string operator()(const AllowedLayerEdges& it) const {
    return "allowed for: values that differ at the edge of a layer and reach no gradient, in " +
           listed(it.names, 2);
  }

  std::string operator()(LossUnseen) const { return "the loss, which was not seen on both sides"; }
  std::string operator()(GradientsUnseen) const {
    return "the gradients, which were not seen on both sides";
  }
  std::string operator()(const ParameterAndBuffer& it) const {
    return it.name + ", a parameter on one side and a buffer on the other";
  }
  std::string operator()(const UnpairedOptimizerState& it) const {
    return format("optimizer state with no counterpart, which counts through the updates: {}",
                  listed(it.names));
  }
  std::string operator()(const LargeOptimizerState& it) const {
    return format("optimizer state of large tensors, which counts through the updates: {}",
                  listed(it.names));
  }
  std::string operator()(BatchesReplaced) const {
    return "how B makes its batches, since it was given A's as they came";
  }
  std::string operator()(const LoneLoggedValues& it) const {
    return format("values that only one side logs: {}", listed(it.names));
  }
  std::string operator()(const ExtraLoggedValues& it) const {
    return format("the last {} of {}, which only {} logs", counted(it.count, "value"), it.name,
                  it.are_in_a ? "A" : "B");
  }
  std::string operator()(const UntrainedLoneTensors& it) const {
    return format("untrained tensors that one side has: {}", listed(it.names));
  }
  std::string operator()(const UnfollowedState& it) const {
    return format("state of integers, or made after the first step: {}", listed(it.names));
  }
  std::string operator()(const ValuesDoNotFit& it) const {
    return format(
        "a comparison needs every value of a step from up to four runs, and they do not fit within "
        "{} or half of the free space; give a larger --disk, --out on a larger disk, or --exact",
        byte_size_text(it.disk));
  }

  std::string operator()(const LaterSteps& it) const {
    return format("any steps after step {}; {}", it.last,
                  it.would_fill_disk ? "their values would not fit within --disk or the free space"
                                     : "--steps N compares more");
  }

  std::string operator()(BatchesUnseen) const {
    return "the batches were not seen in a form that could be compared; check that they are the "
           "same";
  }
  std::string operator()(const EachCallIsAStep& it) const {
    return counts_phrase(it.steps) + "; each call of an optimizer is a step";
  }
  std::string operator()(const CoarseUpdates& it) const {
    return format(
        "rounding moves the first update so far that it could be {:.0f}% off unnoticed; compare in "
        "float32 to judge the optimizer",
        100 * it.tolerance);
  }
  std::string operator()(const Aligned& it) const {
    std::vector<std::string> parts = {"initial weights"};
    if (it.seeds > 0) parts.push_back(counted(it.seeds, "seed"));
    if (it.order) parts.emplace_back("order of examples");
    if (it.batches) parts.emplace_back("batches");
    if (it.draws > 0) parts.push_back(counted(it.draws, "random draw"));
    return "B was given from A: " + joined(parts, ", ");
  }
  std::string operator()(const NearerToFloat64& it) const {
    const bool is_tie = std::max(it.a, it.b) < 1.25 * std::min(it.a, it.b);
    return format("{} a float64 run: the first step's gradients are off by {} in A and {} in B",
                  is_tie ? "both sides are about as near to"
                         : format("{} is nearer to", it.a < it.b ? "A" : "B"),
                  brief_number(it.a), brief_number(it.b));
  }
  std::string operator()(WasInterrupted) const {
    return "interrupted; this is what was known by then";
  }
  std::string operator()(const MapWritten& it) const {
    return "the whole map, to edit for --map: " + it.path;
  }
  std::string operator()(const Perturbed& it) const {
    return format("both sides started with {} moved off their constant values",
                  counted(it.tensors, "tensor"));
  }
  std::string operator()(IdleGradients) const {
    return "some gradients are zero in the first step, where bugs can hide; try --perturb-init";
  }
  std::string operator()(const TryFewerSteps& it) const {
    return format("the same with --steps {}", it.steps);
  }
};

}  // namespace

std::optional<std::string> words_about_ports(const Finding& found) {
  return words_among(OfPorts(), found, Wording());
}

}  // namespace traindiff::render
