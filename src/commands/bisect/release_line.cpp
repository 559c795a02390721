#include "commands/bisect/release_line.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace traindiff::commands {

using experiment::Stand;

ReleaseLine::ReleaseLine(Inquiry& inquiry, const experiment::Choice& unit, Mixture without,
                         Mixture with, std::optional<Mixture> fallback)
    : inquiry_(inquiry), packages_(*inquiry.sides.packages()), fallback_(std::move(fallback)) {
  for (const size_t position : unit) {
    if (const PackageChange* change = inquiry.sides.package_at(position))
      members_.push_back(*change);
  }
  choose_lead(with.packages);
  mixtures_[0] = std::move(without);
  mixtures_[whole_range().after] = std::move(with);
}

// Of packages that move as one, the one with the most releases gives the narrowest answer.
void ReleaseLine::choose_lead(const packages::Selection& end) {
  lead_ = members_.back();
  if (lead_.name == PackageChange::kPython) return;
  Findings unknown;
  for (const PackageChange& member : members_) {
    if (member.good.empty() || member.bad.empty() || member.is_of_copy()) continue;
    try {
      std::vector<std::string> releases = packages_.supply().releases_between(
          *packages_.good().find(member.name), *end.find(member.name), *packages_.good().python);
      if (is_listed_ && releases.size() <= releases_.size()) continue;
      is_listed_ = true;
      lead_ = member;
      releases_ = std::move(releases);
    } catch (const packages::Unavailable& error) {
      unknown.add(finding::ReleasesUnknown{member.name, error.what()});
    }
  }
  if (!is_listed_) inquiry_.report.skipped.add(unknown);
}

Mixture ReleaseLine::with_release(Mixture mixture, const std::string& version) {
  for (const PackageChange& member : members_) {
    // Packages of one project often share their numbers, and may not say that they need each other.
    if (member.name == lead_.name || member.good != lead_.good || member.bad != lead_.bad) continue;
    try {
      mixture.packages.put(member.name,
                           &packages_.supply().obtain(packages::pin_of(member.name, version),
                                                      *mixture.packages.python, false));
    } catch (const packages::Unavailable&) {
      continue;
    }
  }
  mixture.packages = packages_.with_release(std::move(mixture.packages), lead_.name, version);
  return mixture;
}

const Recording& ReleaseLine::run_at(size_t place) {
  const Mixture& mixture = mixture_at(place);
  return inquiry_.samples.whole(
      mixture, inquiry_.launch(name() + " " + version_in(mixture.packages, name())));
}

Stand ReleaseLine::stand_of(size_t place, const Recording& reference) {
  const auto stand = [&] {
    const Effect effect = inquiry_.samples.effect_of(reference, run_at(place));
    if (effect == inquiry_.sought) return Stand::kAfter;
    return effect == Effect::kNone || inquiry_.sought == Effect::kFailure ? Stand::kBefore
                                                                          : Stand::kUntestable;
  };
  if (mixtures_.contains(place)) return stand();
  for (const auto& start : {std::optional(mixture_at(whole_range().after)), fallback_}) {
    try {
      if (start) mixtures_[place] = with_release(*start, releases_[place - 1]);
    } catch (const packages::Unavailable&) {
      continue;
    }
    if (start && stand() != Stand::kUntestable) return stand();
  }
  return Stand::kUntestable;
}

void ReleaseLine::narrow(experiment::Boundary& boundary, const Recording& reference) {
  experiment::narrow(boundary, [&](size_t place) { return stand_of(place, reference); });
}

std::vector<PackageRow> ReleaseLine::rows(const experiment::Boundary& boundary,
                                          bool is_narrow) const {
  const packages::Selection& before = mixture_at(boundary.before).packages;
  const packages::Selection& after = mixture_at(boundary.after).packages;
  std::vector<std::string> names = {name()};
  for (const packages::Selection* side : {&after, &before}) {
    for (const auto& [other, package] : side->packages) {
      if (version_in(before, other) != version_in(after, other)) add_once(names, other);
    }
  }
  const bool has_no_releases = lead_.good.empty() || lead_.bad.empty() || lead_.is_of_copy();
  std::vector<PackageRow> rows;
  rows.reserve(names.size());
  for (const std::string& each : names) {
    rows.push_back(
        {.name = each,
         .good = version_in(packages_.good(), each),
         .bad = version_in(packages_.bad(), each),
         .last_good = version_in(before, each),
         .first_bad = is_narrow && (is_listed_ || has_no_releases) ? version_in(after, each) : ""});
  }
  for (size_t place = boundary.before + 1; is_narrow && place < boundary.after; ++place)
    rows.front().untested.push_back(releases_[place - 1]);
  return rows;
}

}  // namespace traindiff::commands
