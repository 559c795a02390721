#pragma once

#include <optional>
#include <string>
#include <vector>

#include "baselines/baseline.hpp"
#include "packages/package_list.hpp"

namespace traindiff::commands {

// What the user gave as one end of a bisection. It may say nothing of variables, or of packages.
struct Side {
  // One path may give the packages and another the variables. Of two that give the same, the later.
  static Side read(const std::vector<std::string>& paths);

  std::string label;
  std::optional<Settings> variables;  // with switches, and the seed as a variable named --seed
  std::optional<Recording> recording;
  std::optional<baselines::Baseline> baseline;
  Settings software;  // of either; empty unless it ran a Python whose packages were listed
  fs::path python;    // of an environment
  std::optional<packages::ListFile> requirements;
  std::optional<packages::ListFile> lock;

  bool names_packages() const { return !python.empty() || requirements || lock; }

  // If `run`, which was to stand for this side, contradicts what the side has stored of `command`.
  Finding contradiction(const Recording& run, const std::vector<std::string>& command) const;
};

inline constexpr const char* kSeedSetting = "--seed";

}  // namespace traindiff::commands
