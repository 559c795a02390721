#pragma once

#include "result/findings/shared.hpp"

// What can be found in recorded runs.
namespace traindiff::inline result::finding {

// Words from elsewhere: an error, the agent, a manifest, a command line.
struct Quoted {
  std::string text;
};

// Headlines.

struct NoVerdict {};
struct RunsAgree {
  int64_t runs = 0;
  Scope scope;
};
struct RunsDiffer {};
struct FinalStatesClose {};
struct RerunDiffers {
  int64_t number = 0;
  std::string profile;
};
struct LeftoversChangeRun {
  std::string profile;
};
struct OpRefused {
  std::string op;
};
struct RunFailed {
  std::string label;
  std::string outcome;
  int64_t steps = 0;
  std::string lost_ranks;
};
struct Incomplete {
  std::string label;
  std::string defect;
  int64_t steps = 0;
};

// What stands in the way of a verdict.

struct NanHides {
  std::string name;
  bool at_exit = false;
  int64_t step = 0;
};
struct NothingLeftToTrain : NameList {};
struct NoStepInMarks {};
struct AgentNotLoaded {};
struct NothingSeen {};
struct NoFinalTensor {};
struct Unread {
  std::string what;
};

// What a verdict leaves out.

struct OneSidedBystanders : NameList {};
struct CopiesOfStart : NameList {};
struct FilteredTensors {};
struct AfterStepLimit {
  int64_t step = 0;
};
struct Thinned {
  int64_t every = 0;
};
struct ResumedFromA {
  int64_t step = 0;
};
struct StepsRedone {
  int64_t first = 0;
  int64_t last = 0;
};

// Notes.

struct UnlistedTensors {
  uint64_t count = 0;
};
// Tensors that differ, and whose values were not at hand.
struct Unsized {
  uint64_t count = 0;
  uint64_t bytes = 0;
  bool lacked_room = false;
};
struct ToleranceLacksValues {
  Unsized unsized;
};
struct UnequalLengths {
  StepCounts steps;
};
struct RestsOnFiles : NameList {};
struct LastSeenEqual {
  int64_t step = 0;
  int64_t first_different = 0;
};
struct FinalStatesEqualAgain {};
struct PutOffByLeftovers {
  bool fails = false;
};
struct SameRecording {};

// Ranks.

struct RankIsMissing {};
struct LostRanks {
  std::string run;
  std::string fates;
};
struct RanksRepeat {
  uint64_t ranks = 0;
  uint64_t replicated = 0;
  bool has_warning = false;
  Names own;
};
// `run` is "" where both runs drift.
struct ReplicasDrift {
  bool runs_agree = false;
  bool runs_differ = false;
  std::string run;
  std::vector<int> odd;
  std::vector<int> usual;
};
struct ReplicasMeetAgain {
  std::string name;
  int64_t step = 0;
};
struct FirstRankExports {
  std::string name;
};

// Settings, and what an agreement may owe to the launcher's.

// `started` is the library that has read it, or "" for the process.
struct SetTooLate {
  std::string site;
  std::string variable;
  std::string started;
};
struct OverridesVariable {
  std::string site;
  std::string variable;
};
struct OverridesSwitch {
  std::string name;
  std::string launched;
  std::string actual;
};
// `site` is where the script seeds it later, or "".
struct LeansOnSeed {
  std::string framework;
  std::string site;
};
struct LeansOnHashSeed {
  std::string site;
  bool calls_hash = false;
};
// The names are of ops that can vary without it.
struct LeansOnDeterministicMode : NameList {};

using OfRuns =
    Types<Quoted, NoVerdict, RunsAgree, RunsDiffer, FinalStatesClose, RerunDiffers,
          LeftoversChangeRun, OpRefused, RunFailed, Incomplete, NanHides, NothingLeftToTrain,
          NoStepInMarks, AgentNotLoaded, NothingSeen, NoFinalTensor, Unread, OneSidedBystanders,
          CopiesOfStart, FilteredTensors, AfterStepLimit, Thinned, ResumedFromA, StepsRedone,
          UnlistedTensors, Unsized, ToleranceLacksValues, UnequalLengths, RestsOnFiles,
          LastSeenEqual, FinalStatesEqualAgain, PutOffByLeftovers, SameRecording, RankIsMissing,
          LostRanks, RanksRepeat, ReplicasDrift, ReplicasMeetAgain, FirstRankExports, SetTooLate,
          OverridesVariable, OverridesSwitch, LeansOnSeed, LeansOnHashSeed,
          LeansOnDeterministicMode>;

}  // namespace traindiff::inline result::finding
