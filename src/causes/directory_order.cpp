// Files are used in the order in which the file system lists them.
#include "causes/definition.hpp"
#include "causes/locators/place.hpp"
#include "causes/locators/source_lines.hpp"

namespace traindiff::causes {
namespace {

void suspect(const Evidence& evidence, Suspects& suspects) {
  for (const auto& code : unordered_code(evidence.a, {note::Unordered::What::kListing})) {
    const Cause cause =
        new_cause(CauseId::kDirectoryOrder,
                  evidence.with_symptom("this line lists a folder without sorting it"));
    suspects.push_back({Tier::kFaint, placed(cause, code.at, evidence.a)});
  }
}

std::vector<CausePin> pins(const FirstRuns& runs) {
  if (!runs.has_python()) return {};
  return {{.pin = {"folders sorted", experiment::Reach::kOneSource, asking_for(request::Listing())},
           .cause = new_cause(CauseId::kDirectoryOrder),
           .locate = locate_use_of<request::Listing>}};
}

std::vector<Variation> variations(const launch::Setup& base, const Recording& run) {
  if (!run.has<note::Python>()) return {};
  std::vector<Variation> found;
  for (const bool reversed : {false, true}) {
    found.push_back({reversed ? "folders listed reversed" : "folders listed sorted", base,
                     new_cause(CauseId::kDirectoryOrder)});
    found.back().setup.requests.add(request::Listing{reversed});
  }
  return found;
}

}  // namespace

Definition define_directory_order() {
  return {.summary = "files are used in the order in which the file system lists them",
          .fix = "sorted(os.listdir(folder))  # likewise glob, iterdir, scandir and walk",
          .suspect = suspect,
          .pins = pins,
          .variations = variations};
}

}  // namespace traindiff::causes
