#include <fmt/core.h>

#include "base/text.hpp"
#include "render/phrases.hpp"
#include "render/wording/areas.hpp"

namespace traindiff::render {
namespace {

using namespace finding;
using fmt::format;

std::string rare_cause(double rate) {
  return format("a cause that shows in fewer than {:.0f}% of reruns cannot be ruled out",
                100 * rate);
}

struct Wording {
  std::string operator()(BudgetRanOut) const {
    return "--budget ran out; this is what was known by then";
  }

  std::string operator()(BudgetEndedBeforeTwoRuns) const {
    return "--budget ran out before two runs had ended; give more time, or use --steps";
  }
  std::string operator()(const RerunsDiffer& it) const {
    return format("{} of {} reruns differ from the first", it.differing, it.reruns);
  }
  std::string operator()(const RareCauseOpen& it) const {
    return format("0 of {} reruns differ; {} (95% confidence; --runs)", it.reruns,
                  rare_cause(it.rate));
  }
  std::string operator()(const RareCauseOpenUnderPins& it) const {
    return "with the pins, " + rare_cause(it.rate);
  }
  std::string operator()(const PinsFail& it) const {
    return "these could not be tested, because the command then fails: " + joined(it.names, ", ");
  }
  std::string operator()(const PinsNotNarrowed& it) const {
    return format("0 of {} reruns differ, with: {}", it.reruns, joined(it.labels, ", "));
  }
  std::string operator()(NothingProved) const {
    return "no intervention made the reruns agree, so nothing is proved";
  }
  std::string operator()(RunsStartedAfresh) const {
    return "the command fails or has nothing to do if it finds the files of an earlier run, so "
           "each run started without them";
  }

  std::string operator()(const RareCauseOpenInReplays& it) const {
    return format("{} ran to the end; beside what is proved, {}",
                  counted(it.whole_replays, "replay"), rare_cause(it.rate));
  }
  std::string operator()(ShownByJostling) const {
    return "the reruns agreed until threads and workers were held up by chance, as a busy machine "
           "would hold them up";
  }
  std::string operator()(const ReusedRuns& it) const {
    return counted(it.runs, "run") + " of the last check served in the proof";
  }

  std::string operator()(const ReplayAgrees& it) const {
    return "the replay and the recording agree " + scope_phrase(it.scope);
  }
  std::string operator()(const ReplayDeparts& it) const {
    return it.step ? format("the replay leaves the recording at step {}", *it.step)
                   : "the replay ends with other results than the recording";
  }
  std::string operator()(const ReplayFailsAlike& it) const {
    return format("the replay agrees with the recording for {}, and like it, {}",
                  counted(it.steps, "step"), it.how);
  }
  std::string operator()(const BothHaveNan& it) const {
    return format("as in the recording, a NaN appears by step {}", it.step);
  }
  std::string operator()(const ChanceGivenBack& it) const {
    return "given back: " + joined(it.names, ", ");
  }
  std::string operator()(const ChanceNotGiven& it) const {
    return "could not be given back: " + listed(it.names);
  }
  std::string operator()(RecordingHasNoChance) const {
    return "the recording holds no seeds, times or orders to give back: it is of a program without "
           "Python, or from an earlier release";
  }
  std::string operator()(const FilesHidden& it) const {
    return "the replay started without what the recorded run had made: " + listed(it.names);
  }

  std::string operator()(FailsOnAnotherDate) const {
    return "a run on another date, since the command fails then";
  }
  std::string operator()(DiffersOnceOnAnotherDate) const {
    return "the reruns agree, but a run on another date differs";
  }
  std::string operator()(BudgetEndedBeforeConfirming) const {
    return "--budget ran out before that could be confirmed; give more time";
  }
  std::string operator()(DiffersUnderStillClock) const {
    return "the reruns agree, but not with runs whose clock stands nearly still";
  }
  std::string operator()(MayFollowSpeed) const {
    return "the result may follow the machine's speed; look for a time limit in the script";
  }
  std::string operator()(VariesUnderFixedClock) const {
    return "the reruns agree, but further runs with a fixed clock do not";
  }
  std::string operator()(RareCauseMayHaveShown) const {
    return "a rare cause may have shown; try more --runs";
  }
  std::string operator()(DependsOnDate) const {
    return "the reruns agree today, and differ on another date";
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
    return "the command does not repeat as it is, so no difference could be blamed on a setting";
  }
  std::string operator()(NotAllSettingsTried) const {
    return "some settings could not be tried, and no other matters";
  }
  std::string operator()(const UntestedSettings& it) const {
    return format("{}, under which a run gives no verdict", listed(it.names));
  }

  std::string operator()(const CommandsDiffer& it) const {
    return "the two commands differ under profile " + it.profile;
  }
  std::string operator()(const ControlDiffers& it) const {
    return format("the two commands differ, but so do two runs of A, from step {}", it.step);
  }
  std::string operator()(const ControlRepeats& it) const {
    return format("a second run of A repeats it bit for bit up to step {}", it.step);
  }
  std::string operator()(const ControlFailed& it) const {
    return "a second run of A failed, so A may not even repeat itself: " + it.defect;
  }
  std::string operator()(const SplitStep& it) const {
    return format("the losses of step {}, whose batches were split between two processes", it.step);
  }
  std::string operator()(NeedsFilesOfA) const { return "B fails without the files that A made"; }
};

}  // namespace

std::optional<std::string> words_about_experiments(const Finding& found) {
  return words_among(OfExperiments(), found, Wording());
}

}  // namespace traindiff::render
