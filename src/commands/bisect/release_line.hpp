#pragma once

#include "commands/bisect/inquiry.hpp"
#include "experiment/boundary.hpp"

namespace traindiff::commands {

// The releases of a package from its good version to its bad one, each in a mixture that it fits.
class ReleaseLine {
 public:
  // `unit` is the package and those that move as one with it. A release that fails in `with` is
  // tried in `fallback` too.
  ReleaseLine(Inquiry& inquiry, const experiment::Choice& unit, Mixture without, Mixture with,
              std::optional<Mixture> fallback);

  experiment::Boundary whole_range() const { return {0, releases_.size() + 1}; }

  // To the first release whose run is not as `reference`.
  void narrow(experiment::Boundary& boundary, const Recording& reference);

  // Of an end, or of a place that has been tried.
  const Mixture& mixture_at(size_t place) const { return mixtures_.at(place); }
  const Recording& run_at(size_t place);

  // The package first, and then the others that differ across the boundary. Until it `is_narrow`,
  // no release is named as the first.
  std::vector<PackageRow> rows(const experiment::Boundary& boundary, bool is_narrow) const;

  const std::string& name() const { return lead_.name; }

 private:
  void choose_lead(const packages::Selection& end);
  Mixture with_release(Mixture mixture, const std::string& version);
  experiment::Stand stand_of(size_t place, const Recording& reference);

  Inquiry& inquiry_;
  PackageChanges& packages_;
  std::vector<PackageChange> members_;
  PackageChange lead_;
  bool is_listed_ = false;
  std::vector<std::string> releases_;  // between the ends
  std::map<size_t, Mixture> mixtures_;
  std::optional<Mixture> fallback_;
};

}  // namespace traindiff::commands
