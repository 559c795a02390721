#pragma once

#include "result/change.hpp"
#include "result/findings/shared.hpp"
#include "tensor/kind.hpp"

// What can be found against a baseline.
namespace traindiff::inline result::finding {

// How a new baseline compares with the one that it replaces.
struct Replacement {
  enum class Results : uint8_t { kUnknown, kSame, kOtherLength, kOtherFile, kOtherStep };

  Results results = Results::kUnknown;
  StepCounts length;
  std::string file;
  int64_t step = 0;
};

// Headlines.

struct MatchesBaseline {
  std::string file;
  Scope scope;
};
struct DiffersFromBaseline {
  std::string file;
  bool has_other_hardware = false;
};

// What stands in the way of a verdict.

struct NoBaseline {
  std::string path;
  std::string machine;  // its kind, where the path is a folder
};
struct NoStepForBaseline {};
struct OnlyFirstSteps {
  int64_t steps = 0;
  int64_t stored = 0;
};
struct UnpairedFiles : NameList {};

// What a verdict leaves out.

struct OneSidedAtExit : NameList {};
struct OldBaselineLacksFiles : NameList {};
struct NoExactDeviations {};

// Notes.

struct MadeElsewhere {
  bool has_other_hardware = false;
  std::vector<Change> changes;
};
struct HarmlessChanges {
  std::vector<Change> changes;
};
struct OtherHardware {};
struct OtherLength {
  StepCounts steps;
};
struct StepDigestsDiffer {
  int64_t step = 0;
  std::vector<Kind> kinds;
  int64_t by_step = 0;
  Names parameters;
};
struct BatchDiffersFirst {
  int64_t step = 0;
  bool has_weights = true;
};
struct UnlistedKindDiffers {
  Kind kind;
};
struct NothingHasChanged {
  std::string symptom;
};
struct BaselineWritten {
  std::string file;
  uint64_t bytes = 0;
  std::string values_file;
  Replacement replacement;
};
struct BaselineNotWritten {
  std::string file;
};

using OfBaselines =
    Types<MatchesBaseline, DiffersFromBaseline, NoBaseline, NoStepForBaseline, OnlyFirstSteps,
          UnpairedFiles, OneSidedAtExit, OldBaselineLacksFiles, NoExactDeviations, MadeElsewhere,
          HarmlessChanges, OtherHardware, OtherLength, StepDigestsDiffer, UnlistedKindDiffers,
          NothingHasChanged, BaselineWritten, BaselineNotWritten, BatchDiffersFirst>;

}  // namespace traindiff::inline result::finding
