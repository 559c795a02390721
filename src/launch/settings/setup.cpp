#include "launch/settings/setup.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include <fcntl.h>
#include "base/error.hpp"
#include "base/installation.hpp"
#include "base/text.hpp"
#include "launch/settings/knobs.hpp"
#include "launch/settings/secrets.hpp"
#include "preload/journal_format.hpp"

namespace traindiff::launch {
namespace {

constexpr const char* kSeedVariable = "TRAINDIFF_SEED";
constexpr const char* kSwitchesVariable = "TRAINDIFF_SWITCHES";
constexpr const char* kDefaultsVariable = "TRAINDIFF_DEFAULTS";
constexpr const char* kXlaFlags = "XLA_FLAGS";
constexpr const char* kOurXlaFlagsVariable = "TRAINDIFF_XLA_FLAGS";

std::string flag_name(const std::string& flag) { return flag.substr(0, flag.find('=')); }

// The loader splits its list at spaces and colons, and has no way to quote them.
std::string path_for_loader(const std::string& library) {
  if (library.find_first_of(" :") == std::string::npos) return library;
  static std::map<std::string, FileDescriptor> opened;
  if (!opened.contains(library)) opened[library] = open_file(library, O_RDONLY);
  return fmt::format("/proc/{}/fd/{}", ::getpid(), opened[library].get());
}

class Resolver {
 public:
  explicit Resolver(Setup& setup) : setup_(setup) {}

  void assign(const std::string& assignment) {
    const size_t equals = assignment.find('=');
    if (equals == std::string::npos) {
      throw Error(fmt::format("--set takes NAME=VALUE, not '{}'", assignment));
    }
    const std::string name = assignment.substr(0, equals);
    const std::string value = checked_setting(name, assignment.substr(equals + 1));
    const auto inherited = setup_.inherited.find(name);
    if (inherited != setup_.inherited.end() && inherited->second != value) {
      warn("--set {} overrides {} from your environment", shown(name, value),
           shown(name, inherited->second));
    }
    setup_.set(name, value);
    assigned_[name] = value;
  }

  void apply(const std::string& name, const std::string& value) {
    const Knob* knob = find_knob(name);
    const std::optional<std::string> chosen = chosen_by_user(name);
    if (knob != nullptr && knob->flags) return merge_flags(name, value, chosen.value_or(""));
    if (chosen) {
      if (*chosen == value) return setup_.set(name, value);
      return warn("{} {} overrides the profile, which {}", shown(name, *chosen), origin(name),
                  value.empty() ? "leaves it unset" : "has " + shown(name, value));
    }
    if (knob != nullptr) {
      if (value.empty()) return;
      for (const std::string& other : knob->yields_to) {
        const std::optional<std::string> theirs = chosen_by_user(other);
        if (!theirs || *theirs == value) continue;
        return warn("the profile's {} is not applied, because it would override {} {}",
                    shown(name, value), other, origin(other));
      }
    }
    setup_.set(name, value);
    if (knob != nullptr && !knob->is_switch()) setup_.defaults.insert(name);
  }

 private:
  template <typename... Parts>
  void warn(fmt::format_string<Parts...> text, Parts&&... parts) {
    setup_.warnings.push_back(fmt::format(text, std::forward<Parts>(parts)...));
  }

  static std::string shown(const std::string& name, const std::string& value) {
    return name + "=" + storable_value(name, value);
  }

  std::string origin(const std::string& name) const {
    return assigned_.contains(name) ? "from --set" : "from your environment";
  }

  std::optional<std::string> chosen_by_user(const std::string& name) const {
    if (assigned_.contains(name)) return assigned_.at(name);
    const Knob* knob = find_knob(name);
    if (!setup_.inherited.contains(name) || (knob != nullptr && knob->is_switch())) return {};
    return setup_.inherited.at(name);
  }

  void merge_flags(const std::string& name, const std::string& ours, const std::string& theirs) {
    std::vector<std::string> their_flags = split(trimmed(theirs), ' ');
    std::erase(their_flags, "");
    if (!their_flags.empty() && !their_flags.front().starts_with('-')) {
      return warn("{} {} names a file, so the profile's flags are not applied", name, origin(name));
    }
    std::vector<std::string> merged;
    for (const std::string& flag : split(ours, ' ')) {
      if (std::count(their_flags.begin(), their_flags.end(), flag) > 0) continue;
      merged.push_back(flag);
      for (const std::string& other : their_flags) {
        if (flag_name(other) != flag_name(flag)) continue;
        warn("{} in {} {} overrides the profile's {}", other, name, origin(name), flag);
      }
    }
    setup_.xla_flags = merged;
    if (!their_flags.empty()) merged.emplace_back(trimmed(theirs));
    setup_.set(name, joined(merged, " "));
    if (!chosen_by_user(name)) setup_.defaults.insert(name);
  }

  Setup& setup_;
  Settings assigned_;
};

}  // namespace

Settings Setup::environment() const {
  Settings merged = variables;
  merged.insert(inherited.begin(), inherited.end());
  return merged;
}

void Setup::set(const std::string& name, const std::string& value) {
  const Knob* knob = find_knob(name);
  (knob != nullptr && knob->is_switch() ? switches : variables)[name] = value;
  defaults.erase(name);
}

void Setup::unset(const std::string& name) {
  inherited.erase(name);
  variables.erase(name);
}

void Setup::add_xla_flag(const std::string& flag) {
  const Settings before = environment();
  const bool is_default = !before.contains(kXlaFlags) || defaults.contains(kXlaFlags);
  set(kXlaFlags, before.contains(kXlaFlags) ? flag + " " + before.at(kXlaFlags) : flag);
  xla_flags.push_back(flag);
  if (is_default) defaults.insert(kXlaFlags);
}

Settings current_environment() {
  Settings environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos) {
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return environment;
}

Setup resolve_setup(const Profile& profile, const std::vector<std::string>& assignments,
                    Settings user_environment) {
  // What an outer `traindiff run` or `env` left must not seed a run under another profile.
  for (const char* name : {kSeedVariable, kSwitchesVariable, kDefaultsVariable,
                           kOurXlaFlagsVariable, kRequestsVariable, preload::kLedgerVariable}) {
    user_environment.erase(name);
  }
  Setup setup{
      .profile = profile.name, .seed = profile.seed, .inherited = std::move(user_environment)};
  Resolver resolver(setup);
  for (const std::string& assignment : assignments) resolver.assign(assignment);
  for (const auto& [name, value] : profile.settings) resolver.apply(name, value);
  return setup;
}

Settings agent_variables(const Setup& setup) {
  Settings variables;
  const std::string agent = runtime_file("agent/sitecustomize.py").parent_path();
  const std::string python_path = setup.environment()["PYTHONPATH"];
  const bool has_agent = python_path == agent || python_path.starts_with(agent + ":");
  variables["PYTHONPATH"] =
      has_agent ? python_path : agent + (python_path.empty() ? "" : ":") + python_path;
  if (setup.seed) variables[kSeedVariable] = std::to_string(*setup.seed);
  std::vector<std::string> switches;
  for (const auto& [name, value] : setup.switches) switches.push_back(name + "=" + value);
  if (!switches.empty()) variables[kSwitchesVariable] = joined(switches, " ");
  std::vector<std::string> defaults;
  for (const std::string& name : setup.defaults) {
    if (setup.variables.contains(name)) defaults.push_back(name + "=" + setup.variables.at(name));
  }
  if (!defaults.empty()) variables[kDefaultsVariable] = joined(defaults, "|");
  if (!setup.xla_flags.empty()) variables[kOurXlaFlagsVariable] = joined(setup.xla_flags, " ");
  if (!setup.requests.empty()) variables[kRequestsVariable] = setup.requests.text();
  return variables;
}

Settings preload_variables(const Setup& setup) {
  const bool answers =
      setup.requests.has_any<request::Native>() || setup.requests.has_any<request::Replay>();
  std::string libraries = setup.environment()["LD_PRELOAD"];
  const auto add = [&](const char* name) {
    const std::string path = path_for_loader(runtime_file(name));
    if (libraries.find(path) == std::string::npos)
      libraries += (libraries.empty() ? "" : ":") + path;
  };
  add(answers ? "libtraindiff_preload_chance.so" : "libtraindiff_preload.so");
  // Native hash maps are seeded with both: what the library answers, and addresses.
  if (setup.requests.has_any<request::Native>() && setup.switches.contains("aslr") &&
      setup.switches.at("aslr") == "off")
    add("libtraindiff_preload_heap.so");
  return {{"LD_PRELOAD", libraries},
          {preload::kAgentVariable, runtime_file("agent/sitecustomize.py").parent_path()}};
}

}  // namespace traindiff::launch
