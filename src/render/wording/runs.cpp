#include <fmt/core.h>

#include "base/byte_size.hpp"
#include "base/text.hpp"
#include "render/phrases.hpp"
#include "render/wording/areas.hpp"

namespace traindiff::render {
namespace {

using namespace finding;
using fmt::format;

std::string after_steps(int64_t steps) {
  return steps > 0 ? " after " + counted(steps, "step") : "";
}

struct Wording {
  std::string operator()(const Quoted& it) const { return it.text; }

  std::string operator()(NoVerdict) const { return "no verdict is possible"; }
  std::string operator()(const RunsAgree& it) const {
    return format("{} runs agree {}", it.runs, scope_phrase(it.scope));
  }
  std::string operator()(RunsDiffer) const { return "the runs differ"; }
  std::string operator()(FinalStatesClose) const {
    return "the final states agree within the tolerance";
  }
  std::string operator()(const RerunDiffers& it) const {
    return format("run {} differs from run 1 under profile {}", it.number, it.profile);
  }
  std::string operator()(const LeftoversChangeRun& it) const {
    return "a run that finds the files of run 1 differs from it under profile " + it.profile;
  }
  std::string operator()(const OpRefused& it) const {
    return "deterministic mode refuses " + it.op;
  }
  std::string operator()(const RunFailed& it) const {
    return format("{} {}{}{}", it.label, it.outcome, after_steps(it.steps),
                  it.lost_ranks.empty() ? "" : "; " + it.lost_ranks);
  }
  std::string operator()(const Incomplete& it) const {
    return format("{} is incomplete: {}{}", it.label, it.defect, after_steps(it.steps));
  }

  std::string operator()(const NanHides& it) const {
    return format("{} is NaN {} step {}, and NaN hides differences; mend that first",
                  it.name.empty() ? "the loss" : it.name, it.at_exit ? "after" : "at", it.step);
  }
  std::string operator()(const NothingLeftToTrain& it) const {
    return format(
        "the run read {} and took no step, as if its training were over; move that away so that "
        "the run trains",
        listed(it.names));
  }
  std::string operator()(NoStepInMarks) const {
    return "no step was seen within the marks. In Python, import traindiff.marks before anything "
           "is taken from JAX or TensorFlow";
  }
  std::string operator()(AgentNotLoaded) const {
    return "no training step or saved result was seen, and the Python agent did not load. It "
           "cannot under python -I, -E or -S; in a container or over ssh, run `traindiff record` "
           "inside. Other programs can use the C API, or name their output with --artifacts";
  }
  std::string operator()(NothingSeen) const {
    return "no update, forward pass or fit was seen, and the run saved nothing but logs and "
           "settings; have it save its result, or name the files that hold it with --artifacts";
  }
  std::string operator()(NoFinalTensor) const {
    return "the final state holds no tensor to compare";
  }
  std::string operator()(const Unread& it) const {
    return "traindiff could not compare " + it.what;
  }

  std::string operator()(const OneSidedBystanders& it) const {
    return format("{}, which only one run had at exit, and did not train", listed(it.names));
  }
  std::string operator()(const CopiesOfStart& it) const {
    return format("{}, which in each run holds what its last process began with", listed(it.names));
  }
  std::string operator()(FilteredTensors) const {
    return "the tensors that --include and --exclude leave out";
  }
  std::string operator()(const AfterStepLimit& it) const {
    return format("everything after step {} (--steps)", it.step);
  }
  std::string operator()(const Thinned& it) const {
    return format("all but the loss and logged values, at the steps that --every {} leaves out",
                  it.every);
  }
  std::string operator()(const ResumedFromA& it) const {
    return format("steps 1 to {}: B starts from the parameters that A has then", it.step);
  }
  std::string operator()(const StepsRedone& it) const {
    return format("B's first pass over steps {} to {}, which it did again from its checkpoint",
                  it.first, it.last);
  }

  std::string operator()(const UnlistedTensors& it) const {
    return counted(it.count, "more tensor") + " of later ranks differ, and are not listed";
  }
  static std::string why_unsized(const Unsized& it) {
    return it.lacked_room
               ? "did not fit within --disk or the free space; give a larger --disk, or --out on "
                 "a larger disk"
               : "were not stored, as those of frozen tensors are not";
  }
  std::string operator()(const Unsized& it) const {
    return format("the largest deviation is not known, since the values of {} that differ ({}) {}",
                  counted(it.count, "tensor"), byte_size_text(it.bytes), why_unsized(it));
  }
  std::string operator()(const ToleranceLacksValues& it) const {
    return format("a tolerance needs the values of {} that differ ({}), and they {}",
                  counted(it.unsized.count, "tensor"), byte_size_text(it.unsized.bytes),
                  why_unsized(it.unsized));
  }
  std::string operator()(const UnequalLengths& it) const {
    return format("the runs are not equally long: {} against {}{}", counted(it.steps.a, "step"),
                  it.steps.b, rank_phrase(it.steps.rank));
  }
  std::string operator()(const RestsOnFiles& it) const {
    return format("no step was seen, so the verdict rests on {}", listed(it.names));
  }
  std::string operator()(const LastSeenEqual& it) const {
    return format(
        "the whole state was last seen equal at step {}; to narrow it down, use --steps {} without "
        "--every",
        it.step, it.first_different);
  }
  std::string operator()(FinalStatesEqualAgain) const { return "the final states are equal again"; }
  std::string operator()(const PutOffByLeftovers& it) const {
    return format("the command {} if it finds the files of an earlier run",
                  it.fails ? "fails" : "has nothing left to do");
  }
  std::string operator()(SameRecording) const { return "both sides are the same recording"; }

  std::string operator()(RankIsMissing) const { return "a rank is dead or missing"; }
  std::string operator()(const LostRanks& it) const {
    return format("in {}, {}", it.run, it.fates);
  }
  std::string operator()(const RanksRepeat& it) const {
    std::string text = format("each of {} ranks repeats itself; ", it.ranks);
    text += it.replicated == 0
                ? "they hold no replicas"
                : format("their replicas of {} are equal{}", counted(it.replicated, "tensor"),
                         it.has_warning ? " but for the warning" : "");
    return it.own.empty() ? text : text + "; each has its own " + listed(it.own);
  }
  std::string operator()(const ReplicasDrift& it) const {
    return format("{}in {} the replicas on {} drift from {}",
                  it.runs_agree    ? "the runs agree, but "
                  : it.runs_differ ? "the runs differ, and "
                                   : "",
                  it.run.empty() ? "each" : it.run, ranks_phrase(it.odd), ranks_phrase(it.usual));
  }
  std::string operator()(const ReplicasMeetAgain& it) const {
    return format("the ranks' copies of {} differ at step {} and end equal, as in local SGD",
                  it.name, it.step);
  }
  std::string operator()(const FirstRankExports& it) const {
    return format(
        "rank 0 alone changes {} after the last update, so it ends unlike the other ranks",
        it.name);
  }

  std::string operator()(const SetTooLate& it) const {
    return format("{} sets {} too late: {}", it.site, it.variable,
                  it.started.empty()
                      ? "it is read when the process starts, so set it outside the script"
                      : it.started + " has already started, so set it before");
  }
  std::string operator()(const OverridesVariable& it) const {
    return format("{} sets {}, which overrides the value that it was launched with", it.site,
                  it.variable);
  }
  std::string operator()(const OverridesSwitch& it) const {
    return format("the script overrode {}: it was launched {} and ran {}", it.name, it.launched,
                  it.actual);
  }
  std::string operator()(const LeansOnSeed& it) const {
    return format(
        "the launcher's seed: {}'s global generator is used {}", it.framework,
        it.site.empty() ? "and the script never seeds it" : "before " + it.site + " seeds it");
  }
  std::string operator()(const LeansOnHashSeed& it) const {
    return format("perhaps the launcher's PYTHONHASHSEED: {} {}", it.site,
                  it.calls_hash ? "calls hash()" : "goes through a set");
  }
  std::string operator()(LeansOnDeterministicMode) const {
    return "perhaps PyTorch's deterministic mode, which only the launcher turned on";
  }
};

}  // namespace

std::optional<std::string> words_about_runs(const Finding& found) {
  return words_among(OfRuns(), found, Wording());
}

}  // namespace traindiff::render
