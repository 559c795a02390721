#pragma once

#include "result/findings/shared.hpp"

// What can be found by launching a command again and again.
namespace traindiff::inline result::finding {

struct BudgetRanOut {};

// explain.

struct BudgetEndedBeforeTwoRuns {};
struct RerunsDiffer {
  int64_t differing = 0;
  int64_t reruns = 0;
};
struct RareCauseOpen {
  double rate = 0;
};
struct RareCauseOpenUnderPins {
  double rate = 0;
};
struct PinsFail : NameList {};
struct PinsNotNarrowed {
  int64_t reruns = 0;
  Names labels;
};
struct NothingProved {};
struct RunsStartedAfresh {};
struct RareCauseOpenInReplays {
  int64_t whole_replays = 0;
  double rate = 0;
};
struct ShownByJostling {};
struct ReusedRuns {
  int64_t runs = 0;
};

// replay.

struct ReplayAgrees {
  Scope scope;
};
struct ReplayDeparts {
  std::optional<int64_t> step;
};
struct ReplayFailsAlike {
  std::string how;
  int64_t steps = 0;
};
struct BothHaveNan {
  int64_t step = 0;
};
struct ChanceGivenBack : NameList {};
struct ChanceNotGiven : NameList {};
struct RecordingHasNoChance {};
struct FilesHidden : NameList {};

// The run on another date.

struct FailsOnAnotherDate {};
struct DiffersOnceOnAnotherDate {};
struct BudgetEndedBeforeConfirming {};
struct DiffersUnderStillClock {};
struct MayFollowSpeed {};
struct VariesUnderFixedClock {};
struct RareCauseMayHaveShown {};
struct DependsOnDate {};

// sweep.

struct NoSettingMatters {
  uint64_t settings = 0;
  std::string profile;
};
struct SettingsMatter {
  uint64_t settings = 0;
};
struct BudgetEndedBeforeAllSettings {};
struct CommandVaries {};
struct NotAllSettingsTried {};
struct UntestedSettings : NameList {};

// compare --exact, whose control is a second run of A.

struct CommandsDiffer {
  std::string profile;
};
struct ControlDiffers {
  int64_t step = 0;
};
struct ControlRepeats {
  int64_t step = 0;
};
struct ControlFailed {
  std::string defect;
};
struct NeedsFilesOfA {};
struct SplitStep {
  int64_t step = 0;
};

using OfExperiments =
    Types<BudgetRanOut, BudgetEndedBeforeTwoRuns, RerunsDiffer, RareCauseOpen,
          RareCauseOpenUnderPins, PinsFail, PinsNotNarrowed, NothingProved, RunsStartedAfresh,
          FailsOnAnotherDate, DiffersOnceOnAnotherDate, BudgetEndedBeforeConfirming,
          DiffersUnderStillClock, MayFollowSpeed, VariesUnderFixedClock, RareCauseMayHaveShown,
          DependsOnDate, NoSettingMatters, SettingsMatter, BudgetEndedBeforeAllSettings,
          CommandVaries, NotAllSettingsTried, UntestedSettings, CommandsDiffer, ControlDiffers,
          ControlRepeats, ControlFailed, NeedsFilesOfA, RareCauseOpenInReplays, ShownByJostling,
          ReusedRuns, ReplayAgrees, ReplayDeparts, ReplayFailsAlike, BothHaveNan, ChanceGivenBack,
          ChanceNotGiven, RecordingHasNoChance, FilesHidden, SplitStep>;

}  // namespace traindiff::inline result::finding
