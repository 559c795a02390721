#include <fmt/core.h>

#include "base/text.hpp"
#include "render/phrases.hpp"
#include "render/wording/areas.hpp"

namespace traindiff::render {
namespace {

using namespace finding;
using fmt::format;

std::string rare_cause(double rate) {
  return format("a cause that affects fewer than {:.0f}% of runs could have been missed",
                100 * rate);
}

struct Wording {
  std::string operator()(BudgetRanOut) const {
    return "--budget ran out; the report shows what was known by then";
  }

  std::string operator()(BudgetEndedBeforeTwoRuns) const {
    return "--budget ran out before two runs had finished; give more time, or use --steps";
  }
  std::string operator()(const RerunsDiffer& it) const {
    if (it.reruns == 1 && it.differing == 1) return "the rerun differs from the first run";
    return format("{} of {} reruns {} from the first run", it.differing, it.reruns,
                  it.differing == 1 ? "differs" : "differ");
  }
  std::string operator()(const RareCauseOpen& it) const {
    return rare_cause(it.rate) + " (95% confidence; see --runs)";
  }
  std::string operator()(const RareCauseOpenUnderPins& it) const {
    return "the reruns agree once these causes are removed, but " + rare_cause(it.rate);
  }
  std::string operator()(const PinsFail& it) const {
    return "these experiments make the command fail, so their causes were not tested: " +
           joined(it.names, ", ");
  }
  std::string operator()(const PinsNotNarrowed& it) const {
    return format(
        "0 of {} reruns differ with all of these changes, though not all may be needed: {}",
        it.reruns, joined(it.labels, ", "));
  }
  std::string operator()(NothingProved) const {
    return "no experiment made the reruns agree, so no cause is proved";
  }
  std::string operator()(RunsStartedAfresh) const {
    return "the command fails or has nothing to do if it finds the files of an earlier run, so "
           "each run started without them";
  }

  std::string operator()(const RareCauseOpenInReplays& it) const {
    return format("{} ran to the end; apart from what is proved, {}",
                  counted(it.whole_replays, "replay"), rare_cause(it.rate));
  }
  std::string operator()(ShownByJostling) const {
    return "the reruns agreed until traindiff added random delays to threads and workers, as a "
           "busy machine would";
  }
  std::string operator()(const ReusedRuns& it) const {
    return counted(it.runs, "run") + " from the last `traindiff check` counted toward the proof";
  }

  std::string operator()(const ReplayAgrees& it) const {
    return "the replay and the recording agree " + scope_phrase(it.scope);
  }
  std::string operator()(const ReplayDeparts& it) const {
    return it.step ? format("the replay diverges from the recording at step {}", *it.step)
                   : "the replay ends with different results than the recording";
  }
  std::string operator()(const ReplayFailsAlike& it) const {
    return format("the replay agrees with the recording for {}, and like it, {}",
                  counted(it.steps, "step"), it.how);
  }
  std::string operator()(const BothHaveNan& it) const {
    return format("as in the recording, a NaN appears by step {}", it.step);
  }
  std::string operator()(const ChanceGivenBack& it) const {
    return "replayed: " + joined(it.names, ", ");
  }
  std::string operator()(const ChanceNotGiven& it) const {
    return "could not be replayed: " + listed(it.names);
  }
  std::string operator()(RecordingHasNoChance) const {
    return "the recording holds no seeds, clock readings or orderings to replay: the program does "
           "not use Python, or an older traindiff recorded it";
  }
  std::string operator()(const FilesHidden& it) const {
    return "the replay started without the files that the recorded run created: " +
           listed(it.names);
  }

  std::string operator()(FailsOnAnotherDate) const {
    return "whether the result depends on the date, because the command fails with a different "
           "date";
  }
  std::string operator()(DiffersOnceOnAnotherDate) const {
    return "the reruns agree, but a run with a different date differs";
  }
  std::string operator()(BudgetEndedBeforeConfirming) const {
    return "--budget ran out before that could be confirmed; give more time";
  }
  std::string operator()(DiffersUnderStillClock) const {
    return "the reruns agree, but runs with a nearly stopped clock differ from them";
  }
  std::string operator()(MayFollowSpeed) const {
    return "the result may depend on the machine's speed; look for a time limit in the script";
  }
  std::string operator()(VariesUnderFixedClock) const {
    return "the reruns agree, but further runs with a fixed clock do not";
  }
  std::string operator()(RareCauseMayHaveShown) const {
    return "a rare cause may have occurred; try more --runs";
  }
  std::string operator()(DependsOnDate) const {
    return "the reruns agree today, but a run with a different date differs";
  }

  std::string operator()(const NoSettingMatters& it) const {
    return format("none of {} changes the result under profile {}", counted(it.settings, "setting"),
                  it.profile);
  }
  std::string operator()(const SettingsMatter& it) const {
    return "the result depends on " + counted(it.settings, "setting");
  }
  std::string operator()(BudgetEndedBeforeAllSettings) const {
    return "--budget ran out before every setting had been tried";
  }
  std::string operator()(CommandVaries) const {
    return "the command is not reproducible even unchanged, so no difference can be blamed on a "
           "setting";
  }
  std::string operator()(NotAllSettingsTried) const {
    return "some settings could not be tried; none of the others changes the result";
  }
  std::string operator()(const UntestedSettings& it) const {
    return format("{}, with which a run gives no verdict", listed(it.names));
  }

  std::string operator()(const CommandsDiffer& it) const {
    return "the two commands differ under profile " + it.profile;
  }
  std::string operator()(const ControlDiffers& it) const {
    return format("the two commands differ, but so do two runs of A, from step {}", it.step);
  }
  std::string operator()(const ControlRepeats& it) const {
    return format("a second run of A matches the first bit for bit up to step {}", it.step);
  }
  std::string operator()(const ControlFailed& it) const {
    return "a second run of A failed, so A itself may not be reproducible: " + it.defect;
  }
  std::string operator()(const SplitStep& it) const {
    return format("the losses of step {}, whose batches were split between two processes", it.step);
  }
  std::string operator()(NeedsFilesOfA) const { return "B fails without the files that A wrote"; }
};

}  // namespace

std::optional<std::string> words_about_experiments(const Finding& found) {
  return words_among(OfExperiments(), found, Wording());
}

}  // namespace traindiff::render
