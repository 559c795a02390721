#include <fmt/core.h>

#include "base/text.hpp"
#include "render/wording/areas.hpp"

namespace traindiff::render {
namespace {

using namespace finding;
using fmt::format;

std::string text_of(const Units& units) {
  return counted(units.count, units.are_tokens ? "token" : "row");
}

std::string allowed(double tolerance) {
  return tolerance > 0 ? format("the {} that rounding explains", brief_number(tolerance))
                       : "the tolerance";
}

const char* side(bool is_a) { return is_a ? "A" : "B"; }

struct Wording {
  std::string operator()(const EvaluationDiffers& it) const {
    return format("{} gives other outputs in passes that train nothing, such as an evaluation",
                  it.model);
  }
  std::string operator()(const LooseOutputsDiffer& it) const {
    return format(
        "{} gave other outputs outside the steps: before the training, or in another thread or "
        "process",
        listed(it.names));
  }
  std::string operator()(const UnfinishedOutputs& it) const {
    return format(
        "the outputs of {} outside the steps: they differ, but --steps may have cut them short; "
        "run without it",
        listed(it.names));
  }
  std::string operator()(UnpairedEvaluations) const {
    return "evaluation passes that the runs make at other moments, or on one example each that is "
           "not the same";
  }
  std::string operator()(OldReleaseLacksPasses) const {
    return "the outputs of forward passes, which the release that stored the other side did not "
           "record";
  }
  std::string operator()(ToleranceNeedsCompare) const {
    return "a tolerance judges a final state, which forward passes do not leave; `traindiff "
           "compare` judges their outputs";
  }
  std::string operator()(const FirstLayer& it) const {
    const std::string at = it.site.empty() ? "" : format(" ({})", it.site);
    if (it.layer.empty()) return "every layer agrees, and the model's own output differs" + at;
    if (it.is_input)
      return format("the first value to differ is the input of layer {}{}", it.layer, at);
    return format("the first layer to differ is {}{}{}", it.layer, at,
                  it.has_other_weights ? ", whose weights differ" : "");
  }

  std::string operator()(const RowsDependOnBatch& it) const {
    return it.is_leak ? "a row's result depends on the other rows of its batch"
                      : "a row's result is rounded otherwise in another batch";
  }
  std::string operator()(const RowsNotVaried& it) const {
    return it.why == RowsNotVaried::Why::kNoBatch
               ? "other batches, since no call could be split into rows and run again"
               : format(
                     "other batches for {}, which gives other outputs when it is called again "
                     "with the same input",
                     it.model);
  }

  std::string operator()(const OutputsAgree& it) const {
    if (it.gap == 0) return format("the outputs for {} agree bit for bit", text_of(it.units));
    return format("the outputs for {} are at most {} of their size apart, within {}",
                  text_of(it.units), brief_number(it.gap), allowed(it.tolerance));
  }
  std::string operator()(const OutputsDiffer& it) const {
    return format("the outputs for {} of {} differ, by up to {} of their size, beyond {}",
                  grouped(it.differing), text_of(it.units), brief_number(it.gap),
                  allowed(it.tolerance));
  }
  std::string operator()(const InputsDiffer& it) const {
    return format("the models are given other inputs: {} only in A, and {} only in B",
                  counted(it.only_a, "row"), grouped(it.only_b));
  }
  std::string operator()(const NextTokenDiffers& it) const {
    return format(
        "the models agree, but at position {} A goes on with token {} and B with token {}",
        it.position, it.a, it.b);
  }
  std::string operator()(const ResultsDiffer& it) const {
    return format("the models agree, but what the scripts make of their outputs differs: {}",
                  it.name);
  }
  std::string operator()(const OneSidedRows& it) const {
    return format("{} of {} never reach {}'s model; give both sides the same inputs",
                  counted(it.rows, "row"), side(it.is_in_a), side(!it.is_in_a));
  }
  std::string operator()(const WarmUpRows& it) const {
    return format("{} that only {} runs, as a warm-up or to fill a batch", counted(it.rows, "row"),
                  side(it.is_in_a));
  }
  std::string operator()(const OneSidedModels& it) const {
    return format("the calls of {}, whose inputs the other side gives to no model",
                  listed(it.names));
  }
  std::string operator()(const UnpairedOutputs& it) const {
    return format("{}, for which B has no counterpart", listed(it.names));
  }
  std::string operator()(const UnpairedResults& it) const {
    return format("{}, which only one side saves, or with other sizes", listed(it.names));
  }
  std::string operator()(const UnrelatedResults& it) const {
    return format("what does not change when the models' outputs do: {}", listed(it.names));
  }
  std::string operator()(const FunctionHidesOutputs& it) const {
    return format(
        "the models agree where they were traced, but {} calls its model in a compiled function "
        "that returns something else; have that return the model's output",
        side(it.is_in_a));
  }
  std::string operator()(NoOutputsInCommon) const {
    return "no output of A's model has the size of one of B's for the same input; have both return "
           "the same thing";
  }
  std::string operator()(const OutputsHoldNan& it) const {
    return format("{} holds NaN on both sides, and NaN hides differences; mend that first",
                  it.name);
  }
  std::string operator()(const OutputNoiseSwamps& it) const {
    return format(
        "a rerun with other rounding moves the outputs by {} of their size, which would hide a "
        "bug; see with `traindiff check` whether they repeat, or give --rtol and --atol",
        brief_number(it.noise));
  }
  std::string operator()(TokensAfterTie) const {
    return "the tokens after a near tie, from which each side goes on with another text";
  }
  std::string operator()(const LaterPasses& it) const {
    return format("everything after step {} of {} (--steps, --disk)", it.last, side(it.is_in_a));
  }
  std::string operator()(const LogProbabilityGap& it) const {
    return format("the log-probabilities of {} are {} apart on average, and {} at most",
                  counted(it.tokens, "token"), brief_number(it.mean), brief_number(it.largest));
  }
  std::string operator()(const ChoiceChanges& it) const {
    return format(
        "the likeliest token first changes at position {} of sequence {}, from {} in A to {} in B; "
        "that was {} near tie, since A has them {} apart in log-probability",
        it.position, it.sequence, it.a, it.b, it.is_near_tie ? "a" : "no", brief_number(it.margin));
  }
  std::string operator()(NoChoiceChanges) const {
    return "the likeliest token is the same at every position";
  }
  std::string operator()(NoiseUnmeasured) const {
    return "neither model shows its layers, so the tolerance is a fixed one for its type";
  }
  std::string operator()(StartOptionsUnused) const {
    return "--align, --copy-init, --perturb-init and --map are for trainings, and change nothing "
           "here";
  }
};

}  // namespace

std::optional<std::string> words_about_passes(const Finding& found) {
  return words_among(OfPasses(), found, Wording());
}

}  // namespace traindiff::render
