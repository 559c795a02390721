#include "commands/doctor/child.hpp"

#include <unistd.h>

#include <cstdlib>

#include "base/text.hpp"
#include "launch/process/interrupt.hpp"
#include "launch/process/process.hpp"
#include "launch/settings/secrets.hpp"

namespace traindiff::commands {
namespace {

constexpr auto kLongestRun = std::chrono::minutes(3);

class ScratchFolder {
 public:
  ScratchFolder() = default;
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path path() const { return path_; }

 private:
  fs::path path_ =
      make_unique_folder(fs::temp_directory_path() / "traindiff-doctor-", "set TMPDIR");
};

std::string run_to_end(const launch::ProcessSpec& spec) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestRun;
  launch::Process process(spec);
  while (std::chrono::steady_clock::now() < deadline) {
    if (const std::optional<Outcome> outcome = process.wait_for(std::chrono::milliseconds(100))) {
      return outcome->failed() ? "it " + outcome->description() : "";
    }
    launch::throw_if_interrupted();
  }
  return "it did not end within " + counted(kLongestRun.count(), "minute");
}

}  // namespace

ChildOutput run_child(const std::vector<std::string>& command, const Settings& environment) {
  const ScratchFolder folder;
  const launch::ProcessSpec spec{
      .command = command, .environment = environment, .output = folder.path() / "output"};
  ChildOutput output;
  try {
    output.failure = run_to_end(spec);
    output.lines = split(trimmed(read_file(spec.output)), '\n');
  } catch (const launch::Interrupted&) {
    throw;
  } catch (const Error& error) {
    output.failure = error.what();
  }
  launch::throw_if_interrupted();
  if (!output.failure.empty() && !output.lines.empty() && !output.lines.back().empty()) {
    output.failure += ": " + launch::without_secrets(output.lines.back(), environment);
  }
  return output;
}

}  // namespace traindiff::commands
