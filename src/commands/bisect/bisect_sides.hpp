#pragma once

#include "commands/bisect/bisect.hpp"
#include "commands/bisect/setting_changes.hpp"

namespace traindiff::commands {

// The two environments of a bisection, and how to launch a command under any mixture of them.
class BisectSides {
 public:
  explicit BisectSides(const BisectRequest& request);

  const SettingChanges& changes() const { return changes_; }
  const Findings& skipped() const { return skipped_; }

  // Keeps only the profile's seeds, in case one of its settings hides the difference. False if it
  // had none.
  bool drop_profile_settings();

  launch::Setup setup_for(const std::vector<size_t>& chosen) const;

 private:
  SettingChanges read_sides(const BisectRequest& request);

  Findings skipped_;
  std::vector<std::string> assignments_;
  SettingChanges changes_;
  launch::Profile profile_;
  Settings ambient_;  // our own environment, less what is under test
};

}  // namespace traindiff::commands
