#include <fmt/core.h>

#include "base/text.hpp"
#include "render/wording/areas.hpp"

namespace traindiff::render {
namespace {

using namespace finding;
using fmt::format;

struct Wording {
  std::string operator()(EnvironmentsDiffer) const {
    return "the two environments give different results";
  }
  std::string operator()(NothingToBisect) const { return "nothing can be bisected"; }

  std::string operator()(BudgetEndedBeforeBothSides) const {
    return "--budget ran out before both sides had run";
  }
  std::string operator()(GoodSideVaries) const {
    return "the good side is not reproducible, so no variable or package can be blamed";
  }
  std::string operator()(BadSideSometimesAgrees) const {
    return "the bad side is not reproducible: it only sometimes differs from the good side";
  }
  std::string operator()(RerunLeftItsResult) const {
    return "the command is not reproducible: the same packages gave a different result in a later "
           "run, so none can be blamed";
  }
  std::string operator()(const CommandHasOwnPython& it) const {
    if (it.prefix.empty()) return "the command starts no Python, so no package was tested";
    return format(
        "the command always starts the Python in {}, so the packages of the two sides were not "
        "tested; make it use `python` from PATH",
        it.prefix);
  }
  std::string operator()(const SideNotReproduced& it) const {
    return format(
        "with the packages and variables of {0}, the command does not give the result of {0}; {1}",
        it.side,
        it.changes.empty()
            ? "the cause may be its data, its own variables or a file that belongs to no package"
            : "what still differs: " + describe(it.changes, "none"));
  }

  std::string operator()(const PresentSecretsUsed& it) const {
    return format(
        "{}: recordings do not store values that look like secrets, so the current values are used",
        listed(it.names));
  }
  std::string operator()(const PackageNotInstalled& it) const {
    return format("{}, which could not be installed, so {}: {}", it.package,
                  it.stand_in.empty() ? "it was left out" : it.stand_in + " was used instead",
                  it.reason);
  }
  std::string operator()(const PythonNotFound& it) const {
    return format(
        "Python {0}, which is not on this machine, so {1} was used instead; try: uv python install "
        "{0}",
        it.wanted, it.stand_in);
  }
  std::string operator()(const ReleasesUnknown& it) const {
    return format("the releases of {} between the two sides, which could not be listed: {}",
                  it.package, it.reason);
  }
  std::string operator()(const MoreReleasesDiffer& it) const {
    return format("releases of {} after {}, of which at least one changes the result again",
                  it.package, it.after);
  }

  std::string operator()(BadSideVaries) const {
    return "the bad side is not reproducible; the changes listed here are what makes it vary";
  }
  std::string operator()(OnlyUnderProfile) const {
    return "without the profile's settings the good side fails or is not reproducible, so the "
           "sides were compared only with them";
  }
  std::string operator()(TooManyMixturesFail) const {
    return "the command fails with too many mixtures of the two sides, so the search stopped; try "
           "sides that are closer together";
  }
  std::string operator()(const PackagesFetched& it) const {
    return format("downloaded {}; later commands reuse them from {}", listed(it.names), it.cache);
  }
};

}  // namespace

std::optional<std::string> words_about_bisection(const Finding& found) {
  return words_among(OfBisection(), found, Wording());
}

}  // namespace traindiff::render
