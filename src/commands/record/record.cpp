#include "commands/record/record.hpp"

#include "base/progress.hpp"
#include "launch/process/shared_folder.hpp"

namespace traindiff::commands {

Recording record_into(const std::string& folder, launch::RunRequest request) {
  const launch::SharedFolder out(folder,
                                 launch::node_name(request.command, request.setup.environment()));
  request.workspace = out.root();
  request.shared = true;
  // A cluster's log would get a line from every task.
  LaunchProgress progress("launch", LaunchProgress::Where::kTerminalOnly);
  progress.tally().plan("recording", 1);
  progress.begin("", request.plan.step_limit);
  request.while_running = [&](int64_t steps) { progress.tick(steps); };
  return launch::record_in_place(request, out.own());
}

}  // namespace traindiff::commands
