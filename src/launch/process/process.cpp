#include "launch/process/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/personality.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/spawn.hpp"
#include "launch/process/supervisor.hpp"

namespace traindiff::launch {
namespace {

constexpr unsigned long kQueryPersonality = 0xFFFFFFFF;

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_system_error("make a pipe");
    reading = FileDescriptor(ends[0]);
    writing = FileDescriptor(ends[1]);
  }

  FileDescriptor reading;
  FileDescriptor writing;
};

// Returns only on failure, with errno.
int execute(const ProcessSpec& spec) {
  if (spec.fixed_addresses) ::personality(::personality(kQueryPersonality) | ADDR_NO_RANDOMIZE);
  std::vector<std::string> words = spec.command;
  std::vector<std::string> entries;
  for (const auto& [name, value] : spec.environment) entries.push_back(name + "=" + value);
  std::vector<char*> environment = pointers_to(entries);
  // execvp searches the PATH of `environ`, which has to be the command's.
  char** const ours = std::exchange(environ, environment.data());
  ::execvp(words.front().c_str(), pointers_to(words).data());
  environ = ours;
  return errno;
}

// Every run must get the same input: a file from its start, or else nothing.
FileDescriptor input_for(const ProcessSpec& spec) {
  struct stat input {};
  if (::fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode)) {
    if (FileDescriptor file(::open("/proc/self/fd/0", O_RDONLY | O_CLOEXEC)); file) return file;
  }
  if (spec.output.empty() && ::isatty(STDIN_FILENO) == 0) return {};
  return open_file("/dev/null", O_RDONLY);
}

std::string start_advice(const std::string& program, int error_number) {
  std::error_code ignored;
  if (program.ends_with(".py") && fs::exists(program, ignored)) return "; try: python " + program;
  if (program.find(' ') != std::string::npos) {
    return "; give the command as separate words, or through: sh -c '...'";
  }
  if (program.find('=') != std::string::npos) return "; to set a variable, use --set " + program;
  return error_number == ENOENT ? "; check the name and PATH" : "";
}

[[noreturn]] void throw_start_error(const ProcessSpec& spec, int error_number) {
  const std::string& program = spec.command.front();
  throw Error(fmt::format("cannot start {}: {}{}", program, std::strerror(error_number),
                          start_advice(program, error_number)));
}

}  // namespace

bool can_fix_addresses() {
  const int before = ::personality(kQueryPersonality);
  if (before == -1 || ::personality(before | ADDR_NO_RANDOMIZE) == -1) return false;
  ::personality(before);
  return true;
}

void replace_this_process(const ProcessSpec& spec) { throw_start_error(spec, execute(spec)); }

Process::Process(const ProcessSpec& spec) {
  const FileDescriptor input = input_for(spec);
  const FileDescriptor output = spec.output.empty()
                                    ? FileDescriptor()
                                    : open_file(spec.output, O_WRONLY | O_CREAT | O_APPEND);
  Pipe lifeline;
  Pipe result;
  Pipe start_error;
  std::signal(SIGCHLD, SIG_DFL);  // If it was left ignored, no exit status could be read.
  supervisor_ = ::fork();
  if (supervisor_ < 0) throw_system_error("start a process");
  if (supervisor_ == 0) {
    lifeline.writing = {};
    const auto become_command = [&] {
      if (input) ::dup2(input.get(), STDIN_FILENO);
      if (output) ::dup2(output.get(), STDOUT_FILENO);
      if (output) ::dup2(output.get(), STDERR_FILENO);
      const int error_number = execute(spec);
      std::ignore = ::write(start_error.writing.get(), &error_number, sizeof error_number);
    };
    const int status =
        supervise(become_command, start_error.writing, lifeline.reading, spec.time_to_clean_up);
    std::ignore = ::write(result.writing.get(), &status, sizeof status);
    ::_exit(0);
  }
  lifeline_ = std::move(lifeline.writing);
  result_ = std::move(result.reading);
  start_error.writing = {};
  result.writing = {};
  if (int number = 0; ::read(start_error.reading.get(), &number, sizeof number) > 0) {
    terminate();
    throw_start_error(spec, number);
  }
}

Process::~Process() {
  if (supervisor_ > 0) terminate();
}

std::optional<Outcome> Process::wait_for(std::chrono::milliseconds time) {
  pollfd result{.fd = result_.get(), .events = POLLIN};
  if (::poll(&result, 1, static_cast<int>(time.count())) <= 0) return std::nullopt;
  int status = 0;
  const bool reported = ::read(result_.get(), &status, sizeof status) == sizeof status;
  ::waitpid(std::exchange(supervisor_, -1), nullptr, 0);
  if (!reported) return Outcome{.signal = SIGKILL};
  return WIFSIGNALED(status) ? Outcome{.signal = WTERMSIG(status)}
                             : Outcome{.exit_code = WEXITSTATUS(status)};
}

Outcome Process::terminate() {
  lifeline_ = {};
  while (true) {
    if (const std::optional<Outcome> outcome = wait_for(std::chrono::seconds(1))) return *outcome;
  }
}

}  // namespace traindiff::launch
