#pragma once

#include <optional>
#include <string>
#include <vector>

#include "recording/manifest.hpp"

namespace traindiff::commands {

// The smallest step from one environment towards another: a variable, or one flag inside it.
struct SettingChange {
  std::string variable;
  std::string flag;  // its key, or "" for the whole value
  std::optional<std::string> good;
  std::optional<std::string> bad;

  // "OMP_NUM_THREADS: 1 -> 2", without secrets.
  std::string description() const;
};

// The differences between two environments, and any mixture of the two.
class SettingChanges {
 public:
  SettingChanges(Settings good, Settings bad);

  const std::vector<SettingChange>& all() const { return changes_; }

  // The good environment with the changes of these positions made.
  Settings with(const std::vector<size_t>& chosen) const;

 private:
  void add(const std::string& name);

  Settings good_;
  Settings bad_;
  std::vector<SettingChange> changes_;
};

}  // namespace traindiff::commands
