#include "causes/evidence/package_use.hpp"

#include <algorithm>
#include <set>

#include "causes/evidence/conditions.hpp"
#include "launch/provenance/provenance.hpp"

namespace traindiff::causes {

void PackageUses::add(const std::string& package, Involvement involvement) {
  by_package_[package] = std::min(of(package), involvement);
}

void PackageUses::add(const Recording& run, std::optional<int64_t> step) {
  using Use = note::PackageUse::Use;
  std::set<std::string> timed;
  for (const auto& each : run.notes<note::PackageUse>()) {
    timed.insert(each.package);
    add(each.package, step && each.step > *step  ? Involvement::kLoadedLater
                      : each.use == Use::kCalled ? Involvement::kCalled
                      : each.use == Use::kNamed  ? Involvement::kNamed
                                                 : Involvement::kLoaded);
  }
  // Those that hold only native libraries are loaded without an import.
  for (const auto& [name, value] : launch::software_of(run)) {
    const SoftwareFact fact(name);
    if (fact.topic == SoftwareTopic::kBuild && !timed.contains(fact.subject))
      add(fact.subject, Involvement::kLoaded);
  }
}

Involvement PackageUses::of(const std::string& package) const {
  const auto found = by_package_.find(package);
  return found == by_package_.end() ? Involvement::kUnloaded : found->second;
}

}  // namespace traindiff::causes
