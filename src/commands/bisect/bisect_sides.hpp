#pragma once

#include <memory>

#include "commands/bisect/bisect.hpp"
#include "commands/bisect/package_changes.hpp"
#include "commands/bisect/setting_changes.hpp"

namespace traindiff::commands {

// What one launch of a bisection runs under.
struct Mixture {
  experiment::Choice variables;  // those that are as on the bad side
  packages::Selection packages;  // without a Python where packages are not under test
  fs::path environment;          // a user's that has these packages, to run in that very one

  auto operator<=>(const Mixture&) const = default;
};

// The changes between two sides, variables first, and how to launch a command under any mixture.
class BisectSides {
 public:
  // Without `packages`, the command finds its Python as the variables have it.
  BisectSides(const Sides& sides, const BisectRequest& request,
              std::unique_ptr<PackageChanges> packages);

  const SettingChanges& variables() const { return variables_; }
  PackageChanges* packages() const { return packages_.get(); }
  experiment::Choice everything() const;
  const Findings& skipped() const { return skipped_; }

  // One of these is null.
  const SettingChange* variable_at(size_t position) const;
  const PackageChange* package_at(size_t position) const;

  // Keeps only the profile's seeds, in case one of its settings hides the difference. False if it
  // had none.
  bool drop_profile_settings();

  Mixture mixture(const experiment::Choice& chosen) const;
  launch::Setup setup_for(const Mixture& mixture) const;

 private:
  SettingChanges read_variables(const Sides& sides);

  Findings skipped_;
  std::vector<std::string> assignments_;
  std::unique_ptr<PackageChanges> packages_;
  launch::Profile profile_;
  SettingChanges variables_;
  Settings ambient_;  // our own environment, less what is under test
};

}  // namespace traindiff::commands
