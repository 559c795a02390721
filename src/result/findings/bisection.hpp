#pragma once

#include "result/change.hpp"
#include "result/findings/shared.hpp"

// What can be found between two environments.
namespace traindiff::inline result::finding {

struct EnvironmentsDiffer {};
struct NothingToBisect {};

// What stands in the way of a verdict.

struct BudgetEndedBeforeBothSides {};
struct GoodSideVaries {};
struct BadSideSometimesAgrees {};
struct RerunLeftItsResult {};
struct CommandHasOwnPython {
  std::string prefix;  // "" if it started no Python at all
};
struct SideNotReproduced {
  std::string side;
  std::vector<Change> changes;  // those that could not be rebuilt
};

// What a verdict leaves out.

struct PresentSecretsUsed : NameList {};
struct PackageNotInstalled {
  std::string package;
  std::string reason;
  std::string stand_in;  // the version that ran in its place, if any
};
struct PythonNotFound {
  std::string wanted;
  std::string stand_in;
};
struct ReleasesUnknown {
  std::string package;
  std::string reason;
};
struct MoreReleasesDiffer {
  std::string package;
  std::string after;
};

// Remarks.

struct BadSideVaries {};
struct OnlyUnderProfile {};
struct TooManyMixturesFail {};
struct PackagesFetched {
  Names names;
  std::string cache;
};

using OfBisection = Types<EnvironmentsDiffer, NothingToBisect, BudgetEndedBeforeBothSides,
                          GoodSideVaries, BadSideSometimesAgrees, RerunLeftItsResult,
                          CommandHasOwnPython, SideNotReproduced, PresentSecretsUsed,
                          PackageNotInstalled, PythonNotFound, ReleasesUnknown, MoreReleasesDiffer,
                          BadSideVaries, OnlyUnderProfile, TooManyMixturesFail, PackagesFetched>;

}  // namespace traindiff::inline result::finding
