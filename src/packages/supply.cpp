#include "packages/supply.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "packages/version.hpp"

namespace traindiff::packages {

namespace {

// A recording or a baseline may hold any text, which must not pass for an option of uv's.
bool is_well_formed(const Requirement& pin) {
  return Requirement::parse(pin.name + pin.specifier).has_value() &&
         pin.name.find_first_of("@; ") == std::string::npos;
}

}  // namespace

Requirement pin_of(const std::string& name, const std::string& version) {
  return {.name = name, .specifier = "==" + version};
}

const Selection& Supply::environment_of(const fs::path& executable) {
  Python python = Python::at(executable);
  const auto [known, is_new] = environments_.try_emplace(fs::weakly_canonical(python.prefix));
  Selection& selection = known->second;
  if (!is_new) return selection;
  selection.python = &pythons_.emplace_back(std::move(python));
  uv_.add_settings_of(*selection.python);
  for (Distribution& package : distributions_in(selection.python->folders, *selection.python)) {
    if (!package.origin.empty()) uv_.keep_local(package.name);
    const Distribution& kept = distributions_.emplace_back(std::move(package));
    selection.put(kept.name, &kept);
  }
  return selection;
}

const Python* Supply::find_python(const std::string& version) {
  const std::string series = version.substr(0, version.rfind('.'));
  for (const std::string& wanted : {version, series}) {
    for (const Python& python : pythons_) {
      if ((python.version() + ".").starts_with(wanted + ".")) return &python;
    }
    try {
      if (const auto found = uv_.find_python(wanted))
        return &pythons_.emplace_back(Python::at(*found));
    } catch (const Unavailable&) {
      continue;
    }
  }
  return nullptr;
}

const Distribution* Supply::find(const Requirement& pin, const Python& python) const {
  const std::string version = pin.pinned_version();
  const auto found =
      std::find_if(distributions_.begin(), distributions_.end(), [&](const Distribution& each) {
        return each.name == pin.name && each.runs_on(python) && each.url == pin.url &&
               (!pin.url.empty() || is_same_version(each.version, version));
      });
  return found == distributions_.end() ? nullptr : &*found;
}

void Supply::add_installed(const std::vector<Requirement>& pins, const Python& python,
                           bool may_build) {
  for (Distribution& package : distributions_in({uv_.install(pins, python, may_build)}, python)) {
    if (package.name == pins.front().name) package.url = pins.front().url;
    distributions_.push_back(std::move(package));
  }
}

const Distribution& Supply::install(const Requirement& pin, const Python& python, bool may_build) {
  const size_t known = distributions_.size();
  add_installed({pin}, python, may_build);
  // An index may have 2.1 only as 2.1+cpu.
  for (size_t i = known; i < distributions_.size(); ++i) {
    if (distributions_[i].name == pin.name && meets(&distributions_[i], pin))
      return distributions_[i];
  }
  throw Unavailable("uv installed another version");
}

const Distribution& Supply::obtain(const Requirement& pin, const Python& python, bool may_build) {
  if (const Distribution* found = find(pin, python)) return *found;
  if (!is_well_formed(pin)) throw Unavailable("that is not the name and version of a release");
  const std::pair key(pin.text(), &python);
  if (failures_.contains(key)) throw Unavailable(failures_.at(key));
  try {
    return install(pin, python, may_build);
  } catch (const Unavailable& error) {
    failures_[key] = error.what();
    throw;
  }
}

const Distribution& Supply::published_copy_of(const Distribution& package, const Python& python) {
  return install(pin_of(package.name, package.version), python, /*may_build=*/false);
}

void Supply::obtain_all(std::vector<Requirement> pins, const Python& python) {
  std::erase_if(pins, [&](const Requirement& pin) {
    return !pin.url.empty() || !is_well_formed(pin) || uv_.has_own_sources(pin.name) ||
           find(pin, python) != nullptr;
  });
  try {
    if (pins.size() > 1) add_installed(pins, python, /*may_build=*/false);
  } catch (const Unavailable&) {
    return;
  }
}

std::vector<Requirement> Supply::pins_for(const PackageList& list, const Selection& present) {
  uv_.add_sources(list);
  if (list.is_complete) return list.requirements;
  std::map<std::string, Requirement> pins;
  try {
    for (const Requirement& pin : uv_.resolve(list, present))
      pins[pin.name] = {pin.name, "", pin.specifier};
  } catch (const Unavailable&) {
    // Environments that work often break their packages' stated needs, or hold private ones.
  }
  for (const Requirement& each : list.requirements) {
    const Distribution* installed = present.find(each.name);
    if (!each.url.empty()) pins[each.name] = {.name = each.name, .url = each.url};
    if (pins.contains(each.name)) continue;
    pins[each.name] = pin_of(each.name, !each.pinned_version().empty() ? each.pinned_version()
                                        : meets(installed, each)
                                            ? installed->version
                                            : uv_.latest(each, *present.python, false, false));
  }
  std::vector<Requirement> all;
  all.reserve(pins.size());
  for (auto& [name, pin] : pins) all.push_back(std::move(pin));
  return all;
}

std::vector<std::string> Supply::releases_between(const Distribution& first,
                                                  const Distribution& last, const Python& python) {
  const std::optional<Version> from = Version::parse(first.version);
  const std::optional<Version> to = Version::parse(last.version);
  if (!from || !to || !first.url.empty() || !last.url.empty())
    throw Unavailable("the two versions are not numbered releases");
  if (!first.origin.empty() || !last.origin.empty())
    throw Unavailable("one side installed it from a folder or a repository");
  if (std::is_eq(*from <=> *to)) return {};
  const bool is_downgrade = *to < *from;
  const bool with_prereleases = from->is_prerelease() || to->is_prerelease();
  // uv has no command that lists releases, but it knows the user's indexes and how to enter them.
  const auto latest = [&](const std::string& specifier, bool is_offline) {
    return public_version(uv_.latest({.name = first.name, .specifier = specifier}, python,
                                     with_prereleases, is_offline));
  };
  const auto is_listed = [&](const Distribution& end, bool is_offline) {
    try {
      return !latest("==" + public_version(end.version), is_offline).empty();
    } catch (const Unavailable&) {
      return false;
    }
  };
  // An index that has neither side may have someone else's package under the name.
  const Distribution& listed = is_listed(last, false) ? last : first;
  if (&listed == &first) latest("==" + public_version(first.version), false);
  // From here on, a failure means that no release is left.
  const bool is_cached = is_listed(listed, true);
  const std::string oldest = public_version((is_downgrade ? last : first).version);
  std::string newest = public_version((is_downgrade ? first : last).version);
  std::vector<std::string> releases;
  try {
    while (true) {
      newest = latest(">=" + oldest + ",!=" + oldest + ",<=" + newest + ",!=" + newest, is_cached);
      if (with_prereleases || !Version::parse(newest).value().is_prerelease())
        releases.push_back(newest);
    }
  } catch (const Unavailable&) {
    if (!is_downgrade) std::reverse(releases.begin(), releases.end());
  }
  return releases;
}

}  // namespace traindiff::packages
