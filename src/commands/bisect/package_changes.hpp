#pragma once

#include <set>

#include "commands/bisect/selections.hpp"
#include "experiment/minimise.hpp"
#include "packages/scratch_folder.hpp"
#include "packages/trial_environment.hpp"

namespace traindiff::commands {

// A package, or the interpreter, that is not the very same on both sides.
struct PackageChange {
  static constexpr const char* kPython = "python";

  std::string name;
  std::string good;  // versions; "" where the side lacks it
  std::string bad;

  bool is_of_copy() const { return good == bad; }
};

// Of a package or of the interpreter; "" if the selection lacks it.
std::string version_in(const packages::Selection& selection, const std::string& name);

// The differences between the packages of two sides, and any mixture of the two.
class PackageChanges {
 public:
  PackageChanges(const Sides& sides, const std::string& program, bool fetches_unloaded,
                 std::function<void()> while_waiting);

  const std::vector<PackageChange>& all() const { return changes_; }
  const Selections& selections() const { return selections_; }
  const packages::Selection& good() const { return selections_.sides[0]; }
  const packages::Selection& bad() const { return selections_.sides[1]; }

  // The good side with the changes of these positions made.
  packages::Selection with(const experiment::Choice& chosen) const;

  // From then on, only the stated needs of these packages count.
  void set_loaded(std::set<std::string> names) { loaded_ = std::move(names); }

  // Pairs of a change and one that it needs.
  std::vector<std::pair<size_t, size_t>> ties() const;

  // Less those that a side has itself.
  std::vector<packages::Conflict> new_conflicts(const packages::Selection& selection) const;

  // `selection` with that release, and with what has to move along. Throws Unavailable.
  packages::Selection with_release(packages::Selection selection, const std::string& name,
                                   const std::string& version);

  // What to install in the bad side, so that these packages are as in `wanted`.
  std::vector<std::string> moved_along(std::vector<std::string> names,
                                       const packages::Selection& wanted) const;

  packages::Supply& supply() { return supply_; }
  packages::TrialEnvironment& environment() { return environment_; }

 private:
  bool needs_other_python() const { return good().python->cache_tag != bad().python->cache_tag; }
  void add(const std::string& name);
  const packages::Distribution* nearest_on_good_python(const packages::Distribution* from,
                                                       const packages::Distribution& to);
  packages::PackageList list_to_settle(const packages::Selection& selection,
                                       const std::string& name) const;

  packages::ScratchFolder scratch_;
  packages::Supply supply_;
  packages::TrialEnvironment environment_;
  Selections selections_;
  std::vector<PackageChange> changes_;
  packages::Selection bad_on_good_python_;  // as far as it can be had for that Python
  std::set<std::string> loaded_;
  std::set<std::pair<std::string, std::string>> tolerated_;  // conflicts that a side itself has
};

}  // namespace traindiff::commands
