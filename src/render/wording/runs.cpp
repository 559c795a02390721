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
    return "a rerun that finds the files of run 1 differs from run 1 under profile " + it.profile;
  }
  std::string operator()(const OpRefused& it) const {
    return "PyTorch's deterministic mode rejects " + it.op;
  }
  std::string operator()(const RunFailed& it) const {
    return format("{} {}{}{}", it.label, it.outcome, after_steps(it.steps),
                  it.lost_ranks.empty() ? "" : "; " + it.lost_ranks);
  }
  std::string operator()(const Incomplete& it) const {
    return format("{} is incomplete: {}{}", it.label, it.defect, after_steps(it.steps));
  }

  std::string operator()(const NanHides& it) const {
    return format("{} is NaN {} step {}, and NaN hides differences; fix that first",
                  it.name.empty() ? "the loss" : it.name, it.at_exit ? "after" : "at", it.step);
  }
  std::string operator()(const NothingLeftToTrain& it) const {
    return format(
        "the run read {} and took no step, as if training had already finished; move that away so "
        "that the run trains",
        listed(it.names));
  }
  std::string operator()(NoStepInMarks) const {
    return "no training step was detected in the marked training. In Python, import "
           "traindiff.marks before importing any name from JAX or TensorFlow";
  }
  std::string operator()(AgentNotLoaded) const {
    return "no training step or saved result was detected, and traindiff's Python hooks did not "
           "load. They cannot load under python -I, -E or -S; in a container or over ssh, run "
           "`traindiff record` inside. Programs in other languages can use the C API, or name "
           "their output with --artifacts";
  }
  std::string operator()(NothingSeen) const {
    return "no training step, forward pass or fit() was detected, and the run saved only logs and "
           "settings; make it save its result, or name the files that hold it with --artifacts";
  }
  std::string operator()(NoFinalTensor) const {
    return "the final state holds no tensor to compare";
  }
  std::string operator()(const Unread& it) const {
    return "traindiff could not compare " + it.what;
  }

  std::string operator()(const OneSidedBystanders& it) const {
    return format("{}, which only one run had at exit and which was not trained", listed(it.names));
  }
  std::string operator()(const CopiesOfStart& it) const {
    return format(
        "{}, which is only a copy of the values that each run's last process started with",
        listed(it.names));
  }
  std::string operator()(FilteredTensors) const {
    return "the tensors that --include and --exclude leave out";
  }
  std::string operator()(const AfterStepLimit& it) const {
    return format("everything after step {} (--steps)", it.step);
  }
  std::string operator()(const Thinned& it) const {
    return format(
        "everything except the loss and logged values, at the steps that --every {} skips",
        it.every);
  }
  std::string operator()(const ResumedFromA& it) const {
    return format("steps 1 to {}: B starts from the parameters that A has at that point", it.step);
  }
  std::string operator()(const StepsRedone& it) const {
    return format(
        "B's first pass over steps {} to {}, which it repeated after loading its checkpoint",
        it.first, it.last);
  }

  std::string operator()(const UnlistedTensors& it) const {
    return counted(it.count, "more tensor") + " on later ranks differ, and are not listed";
  }
  static std::string why_unsized(const Unsized& it) {
    return it.lacked_room
               ? "did not fit within --disk or the free space; give a larger --disk, or --out on "
                 "a larger disk"
               : "were not stored (values of frozen tensors are not)";
  }
  std::string operator()(const Unsized& it) const {
    return format("the largest difference is unknown, because the values of {} that differ ({}) {}",
                  counted(it.count, "tensor"), byte_size_text(it.bytes), why_unsized(it));
  }
  std::string operator()(const ToleranceLacksValues& it) const {
    return format("a tolerance needs the values of {} that differ ({}), and they {}",
                  counted(it.unsized.count, "tensor"), byte_size_text(it.unsized.bytes),
                  why_unsized(it.unsized));
  }
  std::string operator()(const UnequalLengths& it) const {
    return format("the runs have different lengths: {} vs {}{}", counted(it.steps.a, "step"),
                  it.steps.b, rank_phrase(it.steps.rank));
  }
  std::string operator()(const RestsOnFiles& it) const {
    return format("no training step was detected, so only saved files were compared: {}",
                  listed(it.names));
  }
  std::string operator()(const LastSeenEqual& it) const {
    return format(
        "all tensors were last recorded equal at step {}; to narrow it down, use --steps {} "
        "without --every",
        it.step, it.first_different);
  }
  std::string operator()(FinalStatesEqualAgain) const { return "the final states are equal again"; }
  std::string operator()(const PutOffByLeftovers& it) const {
    return format("the command {} if it finds the files of an earlier run",
                  it.fails ? "fails" : "has nothing left to do");
  }
  std::string operator()(SameRecording) const { return "both sides are the same recording"; }

  std::string operator()(RankIsMissing) const { return "a rank died or is missing"; }
  std::string operator()(const LostRanks& it) const {
    return format("in {}, {}", it.run, it.fates);
  }
  std::string operator()(const RanksRepeat& it) const {
    std::string text = format("each of {} ranks is reproducible; ", it.ranks);
    text += it.replicated == 0
                ? "no tensor is replicated across them"
                : format("their copies of {} are equal{}", counted(it.replicated, "tensor"),
                         it.has_warning ? ", apart from the warning" : "");
    return it.own.empty() ? text : text + "; each rank has its own " + listed(it.own);
  }
  std::string operator()(const ReplicasDrift& it) const {
    return format("{}in {} the replicated tensors on {} drift from {}",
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
        "only rank 0 changes {} after the last update, so it ends different from the other ranks",
        it.name);
  }

  std::string operator()(const SetTooLate& it) const {
    return format("{} sets {} too late: {}", it.site, it.variable,
                  it.started.empty()
                      ? "it is read when the process starts, so set it outside the script"
                      : it.started + " has already started, so set it earlier");
  }
  std::string operator()(const OverridesVariable& it) const {
    return format("{} sets {}, overriding the value that the command was started with", it.site,
                  it.variable);
  }
  std::string operator()(const OverridesSwitch& it) const {
    return format("the script overrode {}: traindiff set it {}, but it ran {}", it.name,
                  it.launched, it.actual);
  }
  std::string operator()(const LeansOnSeed& it) const {
    return format(
        "the seed that traindiff set: {}'s global generator is used {}", it.framework,
        it.site.empty() ? "and the script never seeds it" : "before " + it.site + " seeds it");
  }
  std::string operator()(const LeansOnHashSeed& it) const {
    return format("perhaps PYTHONHASHSEED, which traindiff set: {} {}", it.site,
                  it.calls_hash ? "calls hash()" : "iterates over a set");
  }
  std::string operator()(const LeansOnDeterministicMode& it) const {
    return format(
        "perhaps PyTorch's deterministic mode, which traindiff turned on and the script does not: "
        "without it, {} can vary",
        listed(it.names));
  }
};

}  // namespace

std::optional<std::string> words_about_runs(const Finding& found) {
  return words_among(OfRuns(), found, Wording());
}

}  // namespace traindiff::render
