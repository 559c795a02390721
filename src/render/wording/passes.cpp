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
    return format(
        "{} gives different outputs in forward passes without gradients, such as an evaluation",
        it.model);
  }
  std::string operator()(const LooseOutputsDiffer& it) const {
    return format(
        "{} gave different outputs outside the training steps: before training, or in another "
        "thread or process",
        listed(it.names));
  }
  std::string operator()(const UnfinishedOutputs& it) const {
    return format(
        "the outputs of {} outside the training steps: they differ, but --steps may have cut them "
        "short; run without --steps",
        listed(it.names));
  }
  std::string operator()(UnpairedEvaluations) const {
    return "evaluation passes that the runs make at different times, or on different single "
           "examples";
  }
  std::string operator()(OldReleaseLacksPasses) const {
    return "the outputs of forward passes, which the older traindiff that stored the other side "
           "did not record";
  }
  std::string operator()(ToleranceNeedsCompare) const {
    return "a tolerance applies to final weights, and these runs only make forward passes; use "
           "`traindiff compare` to compare their outputs with a tolerance";
  }
  std::string operator()(const FirstLayer& it) const {
    const std::string at = it.site.empty() ? "" : format(" ({})", it.site);
    if (it.layer.empty()) return "every layer agrees, but the model's final output differs" + at;
    if (it.is_input)
      return format("the first value to differ is the input of layer {}{}", it.layer, at);
    return format("the first layer to differ is {}{}{}", it.layer, at,
                  it.has_other_weights ? ", whose weights differ" : "");
  }

  std::string operator()(const RowsDependOnBatch& it) const {
    return it.is_leak ? "a row's result depends on the other rows in its batch"
                      : "a row's result is rounded differently in a different batch";
  }
  std::string operator()(const RowsNotVaried& it) const {
    return it.why == RowsNotVaried::Why::kNoBatch
               ? "the effect of batching, because no model call could be split into rows and rerun"
               : format(
                     "the effect of batching on {}, which gives different outputs when called "
                     "again with the same input",
                     it.model);
  }

  std::string operator()(const OutputsAgree& it) const {
    if (it.gap == 0) return format("the outputs for {} agree bit for bit", text_of(it.units));
    return format("the outputs for {} differ by at most {} (relative), within {}",
                  text_of(it.units), brief_number(it.gap), allowed(it.tolerance));
  }
  std::string operator()(const OutputsDiffer& it) const {
    return format("the outputs for {} of {} differ, by up to {} (relative), more than {}",
                  grouped(it.differing), text_of(it.units), brief_number(it.gap),
                  allowed(it.tolerance));
  }
  std::string operator()(const InputsDiffer& it) const {
    return format("the models get different inputs: {} only in A, and {} only in B",
                  counted(it.only_a, "row"), grouped(it.only_b));
  }
  std::string operator()(const NextTokenDiffers& it) const {
    return format(
        "the models agree, but at position {} A continues with token {} and B with token {}",
        it.position, it.a, it.b);
  }
  std::string operator()(const ResultsDiffer& it) const {
    return format("the models agree, but a result computed from their outputs differs: {}",
                  it.name);
  }
  std::string operator()(const OneSidedRows& it) const {
    return format("{} of {} are never given to {}'s model; give both sides the same inputs",
                  counted(it.rows, "row"), side(it.is_in_a), side(!it.is_in_a));
  }
  std::string operator()(const WarmUpRows& it) const {
    return format("{} that only {} runs, as a warm-up or to fill a batch", counted(it.rows, "row"),
                  side(it.is_in_a));
  }
  std::string operator()(const OneSidedModels& it) const {
    return format("the calls of {}, because no model on the other side gets the same inputs",
                  listed(it.names));
  }
  std::string operator()(const UnpairedOutputs& it) const {
    return format("{}, for which B has no counterpart", listed(it.names));
  }
  std::string operator()(const UnpairedResults& it) const {
    return format("{}, which only one side saves, or which has different sizes", listed(it.names));
  }
  std::string operator()(const UnrelatedResults& it) const {
    return format("results that do not depend on the models' outputs: {}", listed(it.names));
  }
  std::string operator()(const FunctionHidesOutputs& it) const {
    return format(
        "the models agree where they were recorded, but {} calls its model in a compiled function "
        "that returns something else; make that function return the model's output",
        side(it.is_in_a));
  }
  std::string operator()(NoOutputsInCommon) const {
    return "no output of A's model has the same size as one of B's for the same input; make both "
           "return the same thing";
  }
  std::string operator()(const OutputsHoldNan& it) const {
    return format("{} contains NaN on both sides, and NaN hides differences; fix that first",
                  it.name);
  }
  std::string operator()(const OutputNoiseSwamps& it) const {
    return format(
        "rounding alone moves the outputs by {} (relative), which would hide a bug; run `traindiff "
        "check` to see whether they are reproducible, or give --rtol and --atol",
        brief_number(it.noise));
  }
  std::string operator()(TokensAfterTie) const {
    return "the tokens after a near tie, where the two sides continue with different text";
  }
  std::string operator()(const LaterPasses& it) const {
    return format("everything after step {} of {} (--steps, --disk)", it.last, side(it.is_in_a));
  }
  std::string operator()(const LogProbabilityGap& it) const {
    return format("the log-probabilities of {} differ by {} on average, and by {} at most",
                  counted(it.tokens, "token"), brief_number(it.mean), brief_number(it.largest));
  }
  std::string operator()(const ChoiceChanges& it) const {
    return format(
        "the most likely token first changes at position {} of sequence {}, from {} in A to {} in "
        "B; that was {} near tie, as their log-probabilities in A differ by {}",
        it.position, it.sequence, it.a, it.b, it.is_near_tie ? "a" : "no", brief_number(it.margin));
  }
  std::string operator()(NoChoiceChanges) const {
    return "the most likely token is the same at every position";
  }
  std::string operator()(NoiseUnmeasured) const {
    return "neither model exposes its layers, so rounding noise was not measured, and the "
           "tolerance is the default for the dtype";
  }
  std::string operator()(StartOptionsUnused) const {
    return "--align, --copy-init, --perturb-init and --map apply only to training, and have no "
           "effect here";
  }
};

}  // namespace

std::optional<std::string> words_about_passes(const Finding& found) {
  return words_among(OfPasses(), found, Wording());
}

}  // namespace traindiff::render
