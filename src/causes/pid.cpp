// The process id, or a thread's, is used as a seed or in an order.
#include "causes/definition.hpp"
#include "causes/evidence/seeds.hpp"
#include "causes/locators/source_lines.hpp"
#include "causes/native_pins.hpp"

namespace traindiff::causes {
namespace {

void suspect(const Evidence& evidence, Suspects& suspects) {
  suspect_seeds(evidence, SeedOrigin::kPid, new_cause(CauseId::kPid), suspects);
  suspect_seeding_lines(evidence, note::Chance::Source::kPid, new_cause(CauseId::kPid),
                        "the process id", suspects);
}

std::vector<CausePin> pins(const FirstRuns& runs) {
  std::vector<CausePin> found = {native_pin(request::Native::Source::kPid, CauseId::kPid, runs)};
  if (!runs.has_python()) return found;
  found.push_back(
      {.pin = {"process id fixed", experiment::Reach::kOneSource, asking_for(request::Pid())},
       .cause = new_cause(CauseId::kPid),
       .locate = locate_use_of<request::Pid>,
       .repeats_names = true});
  return found;
}

}  // namespace

Definition define_pid() {
  return {.summary = "the result depends on the process id",
          .fix = "seed = 0  # use a constant, the rank or the worker id instead of the pid",
          .suspect = suspect,
          .pins = pins,
          .by_replay = ByReplay{note::Chance::Source::kPid}};
}

}  // namespace traindiff::causes
