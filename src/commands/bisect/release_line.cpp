#include "commands/bisect/release_line.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "packages/copies.hpp"

namespace traindiff::commands {
namespace {

using experiment::Stand;
using packages::Distribution;

bool is_in_two_versions(const std::string& name, const Mixture& before, const Mixture& after) {
  const Distribution* from = before.packages.find(name);
  const Distribution* to = after.packages.find(name);
  return from != nullptr && to != nullptr && from->version != to->version;
}

}  // namespace

ReleaseLine::ReleaseLine(Inquiry& inquiry, const experiment::Choice& unit, Mixture without,
                         Mixture with, std::optional<Mixture> fallback)
    : inquiry_(inquiry),
      packages_(*inquiry.sides.packages()),
      stops_{{std::move(without), "without the change"}, {std::move(with), "with the change"}},
      fallback_(std::move(fallback)) {
  for (const size_t position : unit) {
    if (const PackageChange* change = inquiry.sides.package_at(position))
      leads_.push_back(change->name);
  }
}

ReleaseLine::Names ReleaseLine::differing(const Mixture& before, const Mixture& after) const {
  const bool is_of_python = before.packages.python != after.packages.python;
  Names all = leads_;
  for (const Mixture* side : {&after, &before}) {
    for (const auto& [name, package] : side->packages.packages) add_once(all, name);
  }
  Names names;
  if (is_of_python) names.emplace_back(PackageChange::kPython);
  for (const std::string& name : all) {
    // Another Python has its own copy of everything.
    if (is_of_python ? version_in(before.packages, name) != version_in(after.packages, name)
                     : before.packages.find(name) != after.packages.find(name))
      add_once(names, name);
  }
  return names;
}

const std::optional<ReleaseLine::Names>& ReleaseLine::releases_of(const std::string& name,
                                                                  const Mixture& before,
                                                                  const Mixture& after) {
  const Copies ends(before.packages.find(name), after.packages.find(name));
  const auto [known, is_new] = releases_.try_emplace(ends);
  try {
    if (is_new)
      known->second =
          packages_.supply().releases_between(*ends.first, *ends.second, *after.packages.python);
  } catch (const packages::Unavailable& error) {
    inquiry_.report.skipped.add(finding::ReleasesUnknown{name, error.what()});
  }
  return known->second;
}

// Of packages that move as one, that with the most releases is searched first.
std::vector<ReleaseLine::Stop> ReleaseLine::releases(const Mixture& before, const Mixture& after,
                                                     Tried& tried) {
  const Names names = differing(before, after);
  Stop stop{.starts = {after}};
  Names most;
  for (const std::string& name : names) {
    if (!is_in_two_versions(name, before, after)) continue;
    const Names between = releases_of(name, before, after).value_or(Names());
    if (between.size() <= most.size() || std::ranges::count(tried.searched, name) > 0) continue;
    most = between;
    stop.packages = {name};
  }
  if (most.empty()) return {};
  const std::string lead = stop.packages.front();
  if (fallback_) stop.starts.push_back(*fallback_);
  if (!tried.searched.empty()) stop.starts.push_back(before);
  if (stops_.size() == 2 && tried.searched.empty()) leads_.insert(leads_.begin(), lead);
  tried.searched.push_back(lead);
  // Packages of one project often share their numbers, and may not say that they need each other.
  for (const std::string& name : names) {
    if (version_in(before.packages, name) == version_in(before.packages, lead) &&
        version_in(after.packages, name) == version_in(after.packages, lead))
      add_once(stop.packages, name);
  }
  std::vector<Stop> stops;
  for (const std::string& release : most) {
    stop.release = release;
    stop.label = joined({lead, release}, " ");
    stops.push_back(stop);
  }
  return stops;
}

std::vector<ReleaseLine::Stop> ReleaseLine::one_moved_alone(const Mixture& before,
                                                            const Mixture& after, Tried& tried) {
  Names names = differing(before, after);
  std::erase_if(names, [&](const auto& name) { return !is_in_two_versions(name, before, after); });
  if (names.size() < 2) return {};
  for (const std::string& name : names) {
    for (const auto& [start, other] : {std::pair(&before, &after), {&after, &before}}) {
      Mixture mixture = *start;
      mixture.packages.put(name, other->packages.find(name));
      for (const packages::Conflict& each : packages_.new_conflicts(mixture.packages)) {
        if (mixture.packages.find(each.need->name) == nullptr)
          mixture.packages.put(each.need->name, other->packages.find(each.need->name));
      }
      if (packages_.new_conflicts(mixture.packages).empty() &&
          tried.mixtures.insert(mixture).second)
        return {{mixture, name + " separately from the others"}};
    }
  }
  return {};
}

// What was done to a side's own copy must not pass for the next release's doing.
std::vector<ReleaseLine::Stop> ReleaseLine::published_copy(const Mixture& before,
                                                           const Mixture& after) {
  for (const std::string& name : differing(before, after)) {
    if (!is_in_two_versions(name, before, after) || !releases_of(name, before, after)) continue;
    for (Mixture mixture : {before, after}) {
      const Distribution* own = mixture.packages.find(name);
      if ((own != packages_.good().find(name) && own != packages_.bad().find(name)) ||
          !examined_.insert(own).second || is_as_published(*own))
        continue;
      try {
        mixture.packages.put(name,
                             &packages_.supply().published_copy_of(*own, *mixture.packages.python));
        return {{mixture, name + " as published on the index"}};
      } catch (const packages::Unavailable&) {
        continue;
      }
    }
  }
  return {};
}

Mixture ReleaseLine::with_release(Mixture mixture, const Stop& stop) {
  for (size_t i = 1; i < stop.packages.size(); ++i) {
    try {
      mixture.packages.put(stop.packages[i], &packages_.supply().obtain(
                                                 packages::pin_of(stop.packages[i], stop.release),
                                                 *mixture.packages.python, false));
    } catch (const packages::Unavailable&) {
      continue;
    }
  }
  mixture.packages =
      packages_.with_release(std::move(mixture.packages), stop.packages.front(), stop.release);
  return mixture;
}

const Recording& ReleaseLine::run_at(size_t place) {
  return inquiry_.samples.whole(mixture_at(place), inquiry_.launch(stops_[place].label));
}

Stand ReleaseLine::stand_of(size_t place, const Recording& reference) {
  const auto stand = [&] {
    const Effect effect = inquiry_.samples.effect_of(reference, run_at(place));
    if (effect == inquiry_.sought) return Stand::kAfter;
    return effect == Effect::kNone || inquiry_.sought == Effect::kFailure ? Stand::kBefore
                                                                          : Stand::kUntestable;
  };
  Stop& stop = stops_[place];
  for (const Mixture& start : std::exchange(stop.starts, {})) {
    try {
      stop.mixture = with_release(start, stop);
    } catch (const packages::Unavailable&) {
      continue;
    }
    if (stand() != Stand::kUntestable) break;
  }
  return stop.mixture.packages.python == nullptr ? Stand::kUntestable : stand();
}

void ReleaseLine::narrow(experiment::Boundary& boundary, const Recording& reference) {
  for (Tried tried;;) {
    experiment::narrow(boundary, [&](size_t place) { return stand_of(place, reference); });
    const Mixture before = mixture_at(boundary.before);
    const Mixture after = mixture_at(boundary.after);
    if (before.packages.python != after.packages.python) return;
    std::vector<Stop> more = releases(before, after, tried);
    if (more.empty()) more = one_moved_alone(before, after, tried);
    if (more.empty()) more = published_copy(before, after);
    if (more.empty()) return;
    // In place of those that could not be tested.
    const auto first = stops_.begin() + static_cast<long>(boundary.before) + 1;
    stops_.insert(stops_.erase(first, stops_.begin() + static_cast<long>(boundary.after)),
                  more.begin(), more.end());
    boundary.after = boundary.before + 1 + more.size();
  }
}

std::vector<PackageRow> ReleaseLine::rows(const experiment::Boundary& boundary,
                                          bool is_narrow) const {
  const Mixture& before = mixture_at(boundary.before);
  const Mixture& after = mixture_at(boundary.after);
  Names names = differing(before, after);
  if (names.empty()) names = leads_;
  std::vector<PackageRow> rows;
  for (const std::string& name : names) {
    PackageRow& row = rows.emplace_back(PackageRow{.name = name,
                                                   .good = version_in(packages_.good(), name),
                                                   .bad = version_in(packages_.bad(), name),
                                                   .last_good = version_in(before.packages, name)});
    const auto listed = releases_.find({before.packages.find(name), after.packages.find(name)});
    const std::optional<Names> between = listed == releases_.end() ? std::nullopt : listed->second;
    const bool has_releases =
        name == PackageChange::kPython || is_in_two_versions(name, before, after);
    if (!is_narrow || (has_releases && !between)) continue;
    row.first_bad = version_in(after.packages, name);
    row.untested = between.value_or(Names());
  }
  return rows;
}

}  // namespace traindiff::commands
