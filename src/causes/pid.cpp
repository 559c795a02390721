// The process id, or a thread's, is used as a seed or in an order.
#include "causes/definition.hpp"
#include "causes/evidence/seeds.hpp"
#include "causes/locators/source_lines.hpp"

namespace traindiff::causes {
namespace {

void suspect(const Evidence& evidence, Suspects& suspects) {
  suspect_seeds(evidence, SeedOrigin::kPid, new_cause(CauseId::kPid), suspects);
}

std::vector<CausePin> pins(const FirstRuns& runs) {
  if (!runs.has_python()) return {};
  return {{.pin = {"pid fixed", experiment::Reach::kOneSource, asking_for(request::Pid())},
           .cause = new_cause(CauseId::kPid),
           .locate = locate_use_of<request::Pid>,
           .repeats_names = true}};
}

}  // namespace

Definition define_pid() {
  return {.summary = "the process id reaches the training",
          .fix = "seed = 0  # a constant, or the rank or worker id, in place of the pid",
          .suspect = suspect,
          .pins = pins};
}

}  // namespace traindiff::causes
