// Files are used in the order in which the file system lists them.
#include <algorithm>

#include "causes/definition.hpp"
#include "causes/locators/place.hpp"
#include "causes/locators/source_lines.hpp"

namespace traindiff::causes {
namespace {

constexpr auto kSource = note::Chance::Source::kListing;

void suspect(const Evidence& evidence, Suspects& suspects) {
  const std::vector<note::Chance> reordered = evidence.changed_chance(kSource);
  for (const auto& code : unordered_code(evidence.a, {note::Unordered::What::kListing})) {
    const bool is_reordered = std::any_of(
        reordered.begin(), reordered.end(),
        [&](const auto& line) { return line.at == code.at && line.step <= evidence.step(); });
    const Cause cause = new_cause(
        CauseId::kDirectoryOrder,
        evidence.with_symptom(std::string("this line lists a folder without sorting it") +
                              (is_reordered ? ", and the two runs got different orders" : "")));
    suspects.push_back(
        {is_reordered ? Tier::kObserved : Tier::kFaint, placed(cause, code.at, evidence.a)});
  }
}

std::vector<CausePin> pins(const FirstRuns& runs) {
  if (!runs.has_python()) return {};
  return {{.pin = {"folder listings sorted", experiment::Reach::kOneSource,
                   asking_for(request::Listing())},
           .cause = new_cause(CauseId::kDirectoryOrder),
           .locate = locate_use_of<request::Listing>}};
}

std::vector<Variation> variations(const launch::Setup& base, const Recording& run) {
  if (!run.has<note::Python>()) return {};
  std::vector<Variation> found;
  for (const bool reversed : {false, true}) {
    found.push_back({reversed ? "folder listings reversed" : "folder listings sorted", base,
                     new_cause(CauseId::kDirectoryOrder)});
    found.back().setup.requests.add(request::Listing{reversed});
  }
  return found;
}

}  // namespace

Definition define_directory_order() {
  return {.summary = "the result depends on the order in which the file system lists files",
          .fix = "sorted(os.listdir(folder))  # likewise glob, iterdir, scandir and walk",
          .suspect = suspect,
          .pins = pins,
          .by_replay = ByReplay{kSource},
          .variations = variations};
}

}  // namespace traindiff::causes
