#include <fmt/core.h>

#include "base/text.hpp"
#include "render/phrases.hpp"
#include "render/wording/areas.hpp"

namespace traindiff::render {
namespace {

using namespace finding;
using fmt::format;

std::string length_phrase(const StepCounts& steps) {
  return format("the baseline has {} and this run {}{}", counted(steps.a, "step"), steps.b,
                rank_phrase(steps.rank));
}

std::string replacement_phrase(const Replacement& replacement) {
  switch (replacement.results) {
    case Replacement::Results::kSame:
      return "; the results are unchanged";
    case Replacement::Results::kOtherLength:
      return "; the results have changed: " + length_phrase(replacement.length);
    case Replacement::Results::kOtherFile:
      return "; the results have changed in " + replacement.file;
    case Replacement::Results::kOtherStep:
      return format("; the results have changed from step {}", replacement.step);
    case Replacement::Results::kUnknown:
      break;
  }
  return "";
}

struct Wording {
  std::string operator()(const MatchesBaseline& it) const {
    return format("this run matches {} {}", it.file, scope_phrase(it.scope));
  }
  std::string operator()(const DiffersFromBaseline& it) const {
    return format("this run differs from {}{}", it.file,
                  it.has_other_hardware ? ", which was made on different hardware" : "");
  }

  std::string operator()(const NoBaseline& it) const {
    if (it.machine.empty())
      return format("there is no baseline {}; write it with --update", it.path);
    return format("{} has no baseline for this kind of machine ({}); write it with --update",
                  it.path, it.machine);
  }
  std::string operator()(NoStepForBaseline) const {
    return "this run took no training step, but the baseline has steps";
  }
  std::string operator()(const OnlyFirstSteps& it) const {
    return format("the first {} of the baseline's {} agree; drop --steps to compare the rest",
                  it.steps, counted(it.stored, "step"));
  }
  std::string operator()(const UnpairedFiles& it) const {
    return format(
        "{} is in only one of this run and the baseline; pass the same --artifacts as for the "
        "baseline, or --update it",
        listed(it.names));
  }

  std::string operator()(const OneSidedAtExit& it) const {
    return format("{}, which only one side had at exit and which was not trained",
                  listed(it.names));
  }
  std::string operator()(const OldBaselineLacksFiles& it) const {
    return format(
        "saved files, which a version 1 baseline does not cover apart from the tensors that it "
        "lists; --update adds {}",
        listed(it.names));
  }
  std::string operator()(NoExactDeviations) const {
    return "the exact size of the differences; write the baseline with --update --values to store "
           "its weights";
  }

  std::string operator()(const MadeElsewhere& it) const {
    return format("the baseline was made on {}: {}",
                  it.has_other_hardware ? "different hardware" : "a different system",
                  describe(it.changes, "none"));
  }
  std::string operator()(const HarmlessChanges& it) const {
    return "changed since the baseline, with no effect on the result: " + describe(it.changes);
  }
  std::string operator()(OtherHardware) const {
    return "equal bits cannot be expected on different hardware; keep a baseline for each kind of "
           "machine";
  }
  std::string operator()(const OtherLength& it) const { return length_phrase(it.steps); }
  std::string operator()(const StepDigestsDiffer& it) const {
    Names kinds;
    for (const Kind kind : it.kinds) kinds.emplace_back(kind_name(kind));
    std::string text =
        format("at step {}, the {} tensors differ", it.step, listed(kinds, kinds.size()));
    if (it.parameters.empty()) return text;
    if (it.by_step == it.step) return format("{}, among them {}", text, listed(it.parameters, 4));
    return format("{}; by step {}, {} {}", text, it.by_step, listed(it.parameters, 4),
                  it.parameters.size() == 1 ? "differs" : "differ");
  }
  std::string operator()(const BatchDiffersFirst& it) const {
    return format("the batch of step {} differs{}, so look at how the data is read and prepared",
                  it.step, it.has_weights ? " although the weights before it agree" : "");
  }
  std::string operator()(const UnlistedKindDiffers& it) const {
    return format("the final {} tensors differ too; the baseline does not list them by name",
                  kind_name(it.kind));
  }
  std::string operator()(const NothingHasChanged& it) const {
    return it.symptom +
           ". The command, settings, machine and loaded code match the baseline, so look at the "
           "data, the configuration and the script's own environment variables, or run `traindiff "
           "check` to see whether it is still reproducible";
  }
  std::string operator()(const BaselineWritten& it) const {
    return format("wrote {} ({}){}{}", it.file, counted(it.bytes, "byte"),
                  it.values_file.empty() ? "" : " and " + it.values_file,
                  replacement_phrase(it.replacement));
  }
  std::string operator()(const BaselineNotWritten& it) const {
    return it.file + " was not written: a baseline needs runs that agree";
  }
};

}  // namespace

std::optional<std::string> words_about_baselines(const Finding& found) {
  return words_among(OfBaselines(), found, Wording());
}

}  // namespace traindiff::render
