#include "launch/settings/frameworks.hpp"

#include <yaml-cpp/yaml.h>

#include "launch/settings/built_in_yaml.hpp"

namespace traindiff::launch {
namespace {

Framework parse_framework(const std::string& name, const YAML::Node& node) {
  const auto text = [&](const char* key) { return node[key].as<std::string>(""); };
  return {.name = name,
          .title = text("title"),
          .module = text("module"),
          .has_adapter = !text("adapter").empty(),
          .seed_fix = text("seed_fix"),
          .restore_fix = text("restore_fix"),
          .entropy_sources = text("entropy_sources"),
          .entropy_fix = text("entropy_fix"),
          .makes_weights = text("makes_weights") == "true",
          .has_unbiased_variance = text("running_variance") == "unbiased"};
}

}  // namespace

const std::vector<Framework>& all_frameworks() {
  static const std::vector<Framework> frameworks = [] {
    std::vector<Framework> parsed;
    for (const auto& entry : YAML::Load(built_in::kFrameworks))
      parsed.push_back(parse_framework(entry.first.as<std::string>(), entry.second));
    return parsed;
  }();
  return frameworks;
}

const Framework* find_framework(std::string_view name) {
  for (const Framework& framework : all_frameworks()) {
    if (framework.name == name) return &framework;
  }
  return nullptr;
}

// Scripts of every framework import PyTorch for its loaders, but only its steps read its switches.
const Framework* framework_of(const Recording& run) {
  const Framework* torch = find_framework("torch");
  if (run.has<note::Switches>()) return torch;
  for (const Framework& framework : all_frameworks()) {
    if (&framework != torch && framework.has_adapter && run.has_package(framework.module))
      return &framework;
  }
  return nullptr;
}

}  // namespace traindiff::launch
