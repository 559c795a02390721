#include "commands/record/record.hpp"

#include "launch/process/shared_folder.hpp"

namespace traindiff::commands {

Recording record_into(const std::string& folder, launch::RunRequest request) {
  const launch::SharedFolder out(folder,
                                 launch::node_name(request.command, request.setup.environment()));
  request.workspace = out.root();
  request.shared = true;
  request.label = "recording";
  return launch::record_in_place(request, out.own());
}

}  // namespace traindiff::commands
