#include "commands/doctor/surroundings.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

#include "base/error.hpp"
#include "base/installation.hpp"
#include "base/text.hpp"
#include "commands/doctor/child.hpp"
#include "launch/provenance/machine.hpp"
#include "launch/settings/setup.hpp"

namespace traindiff::commands {
namespace {

// Returns why it failed, or "".
std::string ask_python(const std::string& python, Surroundings& found) {
  Settings environment = found.environment;
  environment.erase("PYTHONHASHSEED");  // Python refuses to start with a bad one.
  const ChildOutput output =
      run_child({python, runtime_file("agent/traindiff/doctor/installed.py")}, environment);
  for (const std::string& line : output.lines) {
    const std::vector<std::string> fields = split(line, '\t');
    if (fields.size() == 3 && fields[0] == "package") found.packages[fields[1]] = fields[2];
  }
  if (!output.failure.empty()) return output.failure;
  if (found.packages.empty()) return "it does not behave like a Python interpreter";
  found.python = python;
  return "";
}

}  // namespace

std::optional<std::string> Surroundings::variable(const std::string& name) const {
  const auto found = environment.find(name);
  if (found == environment.end() || found->second.empty()) return std::nullopt;
  return found->second;
}

std::string Surroundings::fact(const std::string& name) const {
  const auto found = machine.find(name);
  return found == machine.end() ? "" : found->second;
}

int Surroundings::cores() const { return std::max(1, std::atoi(fact("cores").c_str())); }

std::optional<std::pair<int, int>> Surroundings::version_of(const std::string& package) const {
  const auto found = packages.find(package);
  std::pair<int, int> version;
  if (found == packages.end() ||
      std::sscanf(found->second.c_str(), "%4d.%4d", &version.first, &version.second) != 2) {
    return std::nullopt;
  }
  return version;
}

Surroundings look_around(const std::string& python) {
  Surroundings found{.environment = launch::current_environment(),
                     .machine = launch::describe_machine(),
                     .gpus = launch::gpu_inventory()};
  if (python.empty()) {
    if (!ask_python("python", found).empty()) ask_python("python3", found);
  } else if (const std::string failure = ask_python(python, found); !failure.empty()) {
    throw Error(fmt::format("--python {} does not work ({}); name a Python of 3.9 or later", python,
                            failure));
  }
  for (const std::string& path :
       {std::string("/etc/nccl.conf"), found.variable("HOME").value_or("") + "/.nccl.conf"}) {
    if (std::error_code ignored; fs::is_regular_file(path, ignored))
      found.nccl_files.push_back(path);
  }
  return found;
}

}  // namespace traindiff::commands
