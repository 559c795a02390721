#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "launch/settings/profile.hpp"
#include "protocol/request_list.hpp"

namespace traindiff::launch {

// The conditions under which a command is launched.
struct Setup {
  std::string profile;
  std::optional<int64_t> seed;
  Settings inherited;  // the user's environment
  Settings variables;  // laid over it
  Settings switches;
  // Variables that the script would have found unset, so that its own default still counts.
  std::set<std::string> defaults;
  std::vector<std::string> xla_flags;  // of ours, which stay if the script sets its own
  RequestList requests;                // for the agent, in experiments
  std::vector<double> made_up_times;   // at which an intervention may start the clock
  std::vector<std::string> warnings;

  // `inherited` with `variables` laid over it.
  Settings environment() const;

  // Sets a variable or a switch, whatever was there.
  void set(const std::string& name, const std::string& value);
  void unset(const std::string& name);
  // Before any that are there.
  void add_xla_flag(const std::string& flag);
};

Settings current_environment();

// `assignments` (NAME=VALUE) win over the user's environment, which wins over the profile.
Setup resolve_setup(const Profile& profile, const std::vector<std::string>& assignments,
                    Settings user_environment);

// The variables that load the agent into Python and tell it and native programs the setup.
Settings agent_variables(const Setup& setup);

// Those that load the preloaded library, after any of the user's own.
Settings preload_variables(const Setup& setup);

}  // namespace traindiff::launch
