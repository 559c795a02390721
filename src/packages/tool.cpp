#include "packages/tool.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include "base/text.hpp"
#include "launch/process/interrupt.hpp"
#include "launch/process/process.hpp"
#include "launch/settings/secrets.hpp"
#include "launch/settings/setup.hpp"

namespace traindiff::packages {

std::string ToolResult::complaint() const {
  constexpr size_t kWidth = 300;
  std::vector<std::string> words = split(
      replaced(launch::without_secrets(output, launch::current_environment()), {{"\n", " "}}), ' ');
  std::erase(words, "");
  return shortened(joined(words, " "), kWidth);
}

ToolResult run_tool(const std::vector<std::string>& command, const Settings& environment,
                    const std::function<void()>& while_waiting) {
  const FileDescriptor output(::memfd_create("output", MFD_CLOEXEC));
  if (!output) throw_system_error("keep the output of " + command.front());
  const fs::path path = fmt::format("/proc/self/fd/{}", output.get());
  launch::catch_interrupts();
  launch::Process process({.command = command, .environment = environment, .output = path});
  std::optional<Outcome> outcome;
  while (!(outcome = process.wait_for(std::chrono::milliseconds(100)))) {
    launch::throw_if_interrupted();
    if (while_waiting) while_waiting();
  }
  launch::throw_if_interrupted();
  return {!outcome->failed(), read_file(path)};
}

}  // namespace traindiff::packages
