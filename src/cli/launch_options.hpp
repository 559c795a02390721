#pragma once

#include <optional>
#include <string>
#include <vector>

#include <functional>
#include "cli/arguments.hpp"
#include "experiment/trials.hpp"

namespace traindiff::cli {

// The options of the commands that launch something.
class LaunchOptions {
 public:
  explicit LaunchOptions(std::string default_profile) : profile_(std::move(default_profile)) {}

  void declare_setup(Arguments& arguments);
  // The setup, the limits and the command.
  void declare_launch(Arguments& arguments);
  // All those, and where recordings go.
  void declare_recording(Arguments& arguments);
  // The same less the command, for a caller that takes its commands in another way.
  void declare_recording_options(Arguments& arguments);

  // For a command that undoes what its launches change.
  void declare_keep(Arguments& arguments);

  void declare_budget(Arguments& arguments);
  // All those, and a budget of time.
  void declare_experiments(Arguments& arguments);

  // Those that a recording does not settle, and a command that may be left out.
  void declare_replay(Arguments& arguments);

  // Before the working folder changes.
  void resolve_out() { out_ = out_.empty() ? "" : fs::absolute(out_).string(); }

  launch::Profile profile() const;
  const std::vector<std::string>& assignments() const { return assignments_; }
  launch::Setup setup() const;
  launch::RunRequest request() const;

  // Lets `work` launch the command, and then puts the user's files back.
  using Work = std::function<Report(experiment::Trials&)>;
  Report try_out(const Work& work) const { return try_out(command_, work); }
  Report try_out(std::vector<std::string> command, const Work& work) const;
  Report try_out(launch::RunRequest first, const Work& work) const;

  const std::string& out() const { return out_; }

 private:
  void declare_set(Arguments& arguments);
  void declare_timeout(Arguments& arguments);
  void declare_limits(Arguments& arguments);
  void declare_ignore(Arguments& arguments);
  void declare_storage(Arguments& arguments);
  std::vector<std::string> portable_options() const;

  std::string profile_;
  std::optional<int64_t> seed_;
  std::vector<std::string> assignments_;
  std::optional<int64_t> steps_;
  std::string timeout_;
  std::string budget_;
  std::vector<std::string> artifacts_;
  std::vector<std::string> ignored_;
  bool keep_ = false;
  std::optional<int64_t> every_;
  std::vector<std::string> per_rank_;
  std::optional<std::string> disk_;
  std::string out_;
  std::vector<std::string> command_;
};

// The value of --runs, within what an int holds.
int run_count(int64_t runs);

void print_warnings(const std::vector<std::string>& warnings);

// As a shell would report the command, with timeout(1)'s 124.
int shell_status(const Outcome& outcome);

}  // namespace traindiff::cli
