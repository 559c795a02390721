#pragma once

#include "commands/bisect/inquiry.hpp"
#include "experiment/boundary.hpp"

namespace traindiff::commands {

// A way from a package's good version to its bad one, through mixtures that its releases fit. Stops
// are added where the result changes, until as little as possible differs across that boundary.
class ReleaseLine {
 public:
  // `unit` is the package and those that move as one with it. A release that fails in `with` is
  // tried in `fallback` too.
  ReleaseLine(Inquiry& inquiry, const experiment::Choice& unit, Mixture without, Mixture with,
              std::optional<Mixture> fallback);

  experiment::Boundary whole_range() const { return {0, stops_.size() - 1}; }

  // To the first stop whose run is not as `reference`. Later stops may get other places.
  void narrow(experiment::Boundary& boundary, const Recording& reference);

  // Of an end, or of a place that has been tried.
  const Mixture& mixture_at(size_t place) const { return stops_.at(place).mixture; }
  const Recording& run_at(size_t place);

  // The package first, and then the others that differ across the boundary. Until it `is_narrow`,
  // no release is named as the first.
  std::vector<PackageRow> rows(const experiment::Boundary& boundary, bool is_narrow) const;

 private:
  using Names = std::vector<std::string>;
  using Copies = std::pair<const packages::Distribution*, const packages::Distribution*>;

  struct Stop {
    Mixture mixture;
    std::string label;
    // Where it is yet to be fetched: the release, of each of the packages, and where to try it.
    std::string release;
    Names packages;
    std::vector<Mixture> starts;
  };

  // What one call of `narrow` has tried.
  struct Tried {
    Names searched;
    std::set<Mixture> mixtures;
  };

  Names differing(const Mixture& before, const Mixture& after) const;
  const std::optional<Names>& releases_of(const std::string& name, const Mixture& before,
                                          const Mixture& after);
  std::vector<Stop> releases(const Mixture& before, const Mixture& after, Tried& tried);
  std::vector<Stop> one_moved_alone(const Mixture& before, const Mixture& after, Tried& tried);
  std::vector<Stop> published_copy(const Mixture& before, const Mixture& after);
  Mixture with_release(Mixture mixture, const Stop& stop);
  experiment::Stand stand_of(size_t place, const Recording& reference);

  Inquiry& inquiry_;
  PackageChanges& packages_;
  Names leads_;  // in the order in which they give a cause its name
  std::vector<Stop> stops_;
  std::optional<Mixture> fallback_;
  std::map<Copies, std::optional<Names>> releases_;  // between two; nothing if they are not listed
  std::set<const packages::Distribution*> examined_;
};

}  // namespace traindiff::commands
