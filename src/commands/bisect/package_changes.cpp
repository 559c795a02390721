#include "commands/bisect/package_changes.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "packages/copies.hpp"
#include "packages/version.hpp"

namespace traindiff::commands {
namespace {

using packages::Conflict;
using packages::Distribution;
using packages::Requirement;
using packages::Selection;

// The packages of `other` alone whose place `package` takes, as one that has been renamed does.
std::vector<std::string> replaced_by(const std::string& package, const Selection& own,
                                     const Selection& other) {
  std::vector<std::string> names;
  if (own.find(package) == nullptr || other.find(package) != nullptr) return names;
  for (const auto& [name, each] : other.packages) {
    if (own.find(name) == nullptr && share_a_place(*own.find(package), *each))
      names.push_back(name);
  }
  return names;
}

}  // namespace

std::string version_in(const Selection& selection, const std::string& name) {
  if (name == PackageChange::kPython) return selection.python->version();
  const Distribution* package = selection.find(name);
  if (package == nullptr) return "";
  return package->version.empty() ? "present" : package->version;
}

PackageChanges::PackageChanges(const Sides& sides, const std::string& program,
                               bool fetches_unloaded, std::function<void()> while_waiting)
    : supply_(scratch_.path(), std::move(while_waiting)),
      environment_(scratch_.path()),
      selections_(select_packages(sides, program, supply_, fetches_unloaded)) {
  if (good().python->base == bad().python->base) selections_.sides[0].python = bad().python;
  std::set<std::string> names;
  for (const Selection& side : selections_.sides) {
    for (const auto& [name, package] : side.packages) names.insert(name);
    for (const Conflict& each : conflicts_in(side))
      tolerated_.emplace(each.dependent->name, each.need->name);
  }
  for (const std::string& name : names) add(name);
  if (good().python != bad().python)
    changes_.push_back({PackageChange::kPython, good().python->version(), bad().python->version()});
}

void PackageChanges::add(const std::string& name) {
  const Distribution* from = good().find(name);
  const Distribution* to = bad().find(name);
  const PackageChange change{name, version_in(good(), name), version_in(bad(), name)};
  const bool is_for_other_python = to != nullptr && !to->runs_on(*good().python);
  if (from == to || (is_for_other_python && change.is_of_copy())) return;
  changes_.push_back(change);
  bad_on_good_python_.put(name, is_for_other_python ? nearest_on_good_python(from, *to) : to);
}

// The releases beyond it move with the interpreter.
const Distribution* PackageChanges::nearest_on_good_python(const Distribution* from,
                                                           const Distribution& to) {
  const auto release = [&](const std::string& version) -> const Distribution* {
    try {
      return &supply_.obtain(packages::pin_of(to.name, version), *good().python,
                             /*may_build=*/false);
    } catch (const packages::Unavailable&) {
      return nullptr;
    }
  };
  const Distribution* found = release(to.version);
  if (found != nullptr || from == nullptr) return found;
  try {
    std::vector<std::string> between = supply_.releases_between(*from, to, *good().python);
    for (; found == nullptr && !between.empty(); between.pop_back())
      found = release(between.back());
    return found;
  } catch (const packages::Unavailable&) {
    return nullptr;
  }
}

Selection PackageChanges::with(const experiment::Choice& chosen) const {
  Selection selection = good();
  for (const size_t position : chosen) {
    const std::string& name = changes_[position].name;
    if (name != PackageChange::kPython) {
      selection.put(name, bad_on_good_python_.find(name));
    } else if (needs_other_python()) {
      return bad();
    } else {
      selection.python = bad().python;
    }
  }
  return selection;
}

std::vector<std::pair<size_t, size_t>> PackageChanges::ties() const {
  std::map<std::string, size_t> positions;
  for (const PackageChange& change : changes_) positions.emplace(change.name, positions.size());
  std::vector<std::pair<size_t, size_t>> ties;
  for (const auto& [name, position] : positions) {
    if (needs_other_python()) {
      ties.emplace_back(changes_.size() - 1, position);
      if (bad().find(name) != nullptr && bad_on_good_python_.find(name) == nullptr)
        ties.emplace_back(position, changes_.size() - 1);
    }
    for (const bool is_bad : {false, true}) {
      const Selection& own = is_bad ? bad() : good();
      const Selection& other = is_bad ? good() : bad();
      for (const std::string& replaced : replaced_by(name, own, other))
        ties.emplace_back(position, positions.at(replaced));
      if (own.find(name) == nullptr || !loaded_.contains(name)) continue;
      for (const Requirement* need : needs_of(*own.find(name), *own.python)) {
        if (!positions.contains(need->name) || !meets(own.find(need->name), *need) ||
            meets(other.find(need->name), *need))
          continue;
        const size_t needed = positions.at(need->name);
        ties.push_back(is_bad ? std::pair(position, needed) : std::pair(needed, position));
      }
    }
  }
  return ties;
}

std::vector<Conflict> PackageChanges::new_conflicts(const Selection& selection) const {
  std::vector<Conflict> conflicts = conflicts_in(selection);
  std::erase_if(conflicts, [&](const Conflict& each) {
    const std::string& name = each.dependent->name;
    const bool is_of_a_side =
        each.dependent == good().find(name) || each.dependent == bad().find(name);
    return tolerated_.contains({name, each.need->name}) ||
           (is_of_a_side && !loaded_.contains(name));
  });
  return conflicts;
}

// Those in conflict are free to move, within the needs of the others.
packages::PackageList PackageChanges::list_to_settle(const Selection& selection,
                                                     const std::string& name) const {
  packages::PackageList list{
      .requirements = {packages::pin_of(name, selection.find(name)->version)}};
  std::set<std::string> free = {name};
  for (const Conflict& each : new_conflicts(selection)) {
    if (free.insert(each.dependent->name).second)
      list.requirements.push_back({each.dependent->name});
  }
  for (const Conflict& each : new_conflicts(selection)) free.insert(each.need->name);
  for (const auto& [other, package] : selection.packages) {
    if (free.contains(other) || !loaded_.contains(other)) continue;
    for (const Requirement* need : needs_of(*package, *selection.python)) {
      if (!need->specifier.empty() && !tolerated_.contains({other, need->name}))
        list.constraints.push_back({need->name, "", need->specifier});
    }
  }
  return list;
}

Selection PackageChanges::with_release(Selection selection, const std::string& name,
                                       const std::string& version) {
  const packages::Python& python = *selection.python;
  // Compiling a release can take hours, and gives another build than the one that was published.
  const bool may_build = selection.find(name)->is_pure;
  selection.put(name, &supply_.obtain(packages::pin_of(name, version), python, may_build));
  for (const Conflict& each : new_conflicts(selection)) {
    for (const Selection* side : {&good(), &std::as_const(bad_on_good_python_)}) {
      const std::string& other =
          each.dependent->name == name ? each.need->name : each.dependent->name;
      Selection tried = selection;
      tried.put(other, side->find(other));
      if (other != name && side->find(other) != nullptr &&
          new_conflicts(tried).size() < new_conflicts(selection).size())
        selection = std::move(tried);
    }
  }
  if (new_conflicts(selection).empty()) return selection;

  std::map<std::string, Requirement> pins;
  for (const Requirement& pin : supply_.uv().resolve(list_to_settle(selection, name), selection))
    pins[pin.name] = pin;
  pins.erase(name);
  for (std::vector<Conflict> left; !(left = new_conflicts(selection)).empty();) {
    auto pin = pins.extract(left.front().need->name);
    if (!pin) pin = pins.extract(left.front().dependent->name);
    if (!pin)
      throw packages::Unavailable(left.front().dependent->name + " needs " +
                                  left.front().need->text());
    selection.put(pin.key(),
                  &supply_.obtain(packages::pin_of(pin.key(), pin.mapped().pinned_version()),
                                  python, /*may_build=*/false));
  }
  return selection;
}

std::vector<std::string> PackageChanges::moved_along(std::vector<std::string> names,
                                                     const Selection& wanted) const {
  Selection mended = bad();
  for (size_t done = 0; done < names.size(); ++done) {
    mended.put(names[done], wanted.find(names[done]));
    for (const auto& [own, other] : {std::pair(&wanted, &bad()), {&bad(), &wanted}}) {
      for (const std::string& name : replaced_by(names[done], *own, *other)) add_once(names, name);
    }
    if (done + 1 < names.size()) continue;
    for (const Conflict& each : new_conflicts(mended)) {
      for (const std::string& name : {each.dependent->name, each.need->name}) {
        if (version_in(mended, name) != version_in(wanted, name)) add_once(names, name);
      }
    }
  }
  return names;
}

}  // namespace traindiff::commands
