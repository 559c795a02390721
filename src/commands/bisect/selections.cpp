#include "commands/bisect/selections.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "launch/provenance/installed_packages.hpp"
#include "launch/settings/setup.hpp"
#include "packages/version.hpp"

namespace traindiff::commands {
namespace {

using packages::Distribution;
using packages::Requirement;
using packages::Selection;

std::string variable_of(const Side& side, const std::string& name) {
  const bool has_own = side.variables && side.variables->contains(name);
  return has_own ? side.variables->at(name) : launch::current_environment()[name];
}

// The Python that the side names, or that its variables lead to.
std::optional<fs::path> python_of(const Side& side, const std::string& program) {
  if (!side.python.empty()) return side.python;
  if (side.software.empty()) return packages::python_for(program, variable_of(side, "PATH"));
  if (!side.recording) return std::nullopt;
  // It may be of another machine, or have been removed since.
  for (const auto& started : side.recording->notes<note::Python>()) {
    auto python = packages::python_of_environment(started.prefix.value_or("/"));
    if (std::error_code ignored; python && fs::exists(*python, ignored)) return python;
  }
  return std::nullopt;
}

// Those that PYTHONPATH or the working folder holds follow the variable, or are the user's code.
Settings recorded_versions(const Side& side) {
  Settings versions;
  for (const auto& [name, version] : side.software) {
    const causes::SoftwareFact fact(name);
    if (fact.topic == causes::SoftwareTopic::kPackage)
      versions[launch::package_name(fact.subject)] = version;
  }
  std::vector<std::string> folders = split(variable_of(side, "PYTHONPATH"), ':');
  folders.emplace_back(".");
  for (const auto& package : launch::installed_packages(folders)) versions.erase(package->name());
  return versions;
}

class Selector {
 public:
  Selector(const Sides& sides, const std::string& program, packages::Supply& supply,
           bool fetches_unloaded)
      : sides_(sides), supply_(supply), fetches_unloaded_(fetches_unloaded) {
    for (const size_t i : {1, 0}) {
      const std::optional<fs::path> python = python_of(sides[i], program);
      const bool borrows = (sides[i].requirements || sides[i].lock) && sides[i].python.empty() &&
                           !sides[1 - i].python.empty();
      if (python && !borrows) on_disk_[i] = &supply.environment_of(*python);
    }
    // What a list does not name comes from an environment that is here.
    for (const size_t i : {0, 1}) {
      if (on_disk_[i] == nullptr) on_disk_[i] = on_disk_[1 - i];
      if (on_disk_[i] != nullptr) continue;
      const auto python = packages::python_for(program, launch::current_environment()["PATH"]);
      if (!python)
        throw Error(
            "there is no Python on PATH to try the packages with; activate the command's "
            "environment");
      on_disk_[i] = &supply.environment_of(*python);
    }
  }

  Selections select() && {
    for (const size_t i : {0, 1}) read(i);
    keep_shared_addresses();
    note_other_folders();
    for (const size_t i : {0, 1}) {
      for (const std::string& name : named_[1 - i]) {
        if (is_list(i) && !wanted_[i].contains(name)) result_.sides[i].put(name, nullptr);
      }
      fetch(i);
    }
    for (const Missing& each : missing_) stand_in_for(each);
    return std::move(result_);
  }

 private:
  struct Missing {
    size_t side;
    Requirement pin;
    std::string reason;  // "" if it was not tried
  };

  bool is_list(size_t i) const { return sides_[i].requirements || sides_[i].lock; }

  void read(size_t i) {
    const Side& side = sides_[i];
    // As when `git show` has failed to fill a pipe.
    if (!side.names_packages() && side.variables == Settings() && sides_[1 - i].names_packages())
      throw Error(side.label + " is empty; give a list of packages, or an environment");
    Selection& selection = result_.sides[i] = *on_disk_[i];
    if (is_list(i)) {
      const packages::PackageList list =
          side.lock ? packages::read_lock(*side.lock, selection)
                    : packages::read_requirements(*side.requirements, selection.python->markers);
      for (const Requirement& each : list.requirements) named_[i].insert(each.name);
      folders_[i] = list.folders;
      try {
        for (const Requirement& pin : supply_.pins_for(list, selection)) wanted_[i][pin.name] = pin;
      } catch (const packages::Unavailable& error) {
        throw Error(fmt::format("cannot find the packages of {}: {}", side.label, error.what()));
      }
    } else if (side.python.empty() && !side.software.empty()) {
      std::erase_if(selection.packages,
                    [](const auto& each) { return each.first != Distribution::kStrayFiles; });
      for (const auto& [name, version] : recorded_versions(side))
        wanted_[i][name] = packages::pin_of(name, version);
      choose_python(i);
    } else if (packages::python_of_environment(selection.python->prefix)) {
      result_.environments[i] = selection.python->prefix;
    }
  }

  // Such as the user's own project, or the folder in which conda once built a package.
  void keep_shared_addresses() {
    for (const auto& [name, pin] : std::map(wanted_[0])) {
      if (pin.url.empty() || !wanted_[1].contains(name) || wanted_[1].at(name).url != pin.url ||
          on_disk_[0]->find(name) == nullptr)
        continue;
      for (const size_t i : {0, 1}) {
        wanted_[i].erase(name);
        named_[i].erase(name);
      }
    }
  }

  void note_other_folders() {
    for (const size_t i : {0, 1}) {
      for (const std::string& folder : folders_[i]) {
        if (!is_list(1 - i) || folders_[1 - i].contains(folder)) continue;
        result_.skipped.add(finding::PackageNotInstalled{
            folder, "it is a folder; give two virtual environments to have it tested"});
        result_.doubt = result_.skipped.back();
      }
    }
  }

  void choose_python(size_t i) {
    const std::string& version = sides_[i].software.at("python");
    const packages::Python*& python = result_.sides[i].python;
    if (python->version() == version || !packages::Version::parse(version)) return;
    if (const packages::Python* found = supply_.find_python(version)) python = found;
    if (python->version() == version) return;
    result_.skipped.add(finding::PythonNotFound{version, python->version()});
    result_.doubt = result_.skipped.back();
  }

  // Its own environment's copy comes before any other of that version.
  const Distribution* at_hand(size_t i, const Requirement& pin) const {
    const packages::Python& python = *result_.sides[i].python;
    const Distribution* own = on_disk_[i]->find(pin.name);
    const bool fits = own != nullptr && own->runs_on(python) && pin.url.empty() &&
                      packages::is_same_version(own->version, pin.pinned_version());
    return fits ? own : supply_.find(pin, python);
  }

  void fetch(size_t i) {
    Selection& selection = result_.sides[i];
    std::vector<Requirement> absent;
    for (const auto& [name, pin] : wanted_[i]) {
      selection.put(name, at_hand(i, pin));
      if (selection.find(name) != nullptr) continue;
      const bool is_needed =
          is_list(i) || fetches_unloaded_ || sides_[i].software.contains("build " + name);
      if (is_needed) absent.push_back(pin);
      if (!is_needed) missing_.push_back({i, pin});
    }
    supply_.obtain_all(absent, *selection.python);
    for (const Requirement& pin : absent) {
      try {
        selection.put(pin.name, &supply_.obtain(pin, *selection.python));
      } catch (const packages::Unavailable& error) {
        missing_.push_back({i, pin, error.what()});
      }
    }
  }

  void stand_in_for(const Missing& missing) {
    const std::string& name = missing.pin.name;
    Selection& selection = result_.sides[missing.side];
    const Distribution* copy = result_.sides[1 - missing.side].find(name);
    if (copy == nullptr) copy = on_disk_[missing.side]->find(name);
    if (copy != nullptr && !copy->runs_on(*selection.python)) copy = nullptr;
    selection.put(name, copy);
    const auto& other = wanted_[1 - missing.side];
    const bool is_a_difference =
        !other.contains(name) || other.at(name).text() != missing.pin.text();
    result_.lacks_unloaded |= missing.reason.empty() && is_a_difference;
    if (missing.reason.empty()) return;
    result_.skipped.add(finding::PackageNotInstalled{packages::shown(missing.pin), missing.reason,
                                                     copy == nullptr ? "" : copy->version});
    if (is_a_difference) result_.doubt = result_.skipped.back();
  }

  const Sides& sides_;
  packages::Supply& supply_;
  bool fetches_unloaded_;
  std::array<const Selection*, 2> on_disk_{};
  std::array<std::map<std::string, Requirement>, 2> wanted_;
  std::array<std::set<std::string>, 2> named_;  // by a list itself, and not as a dependency
  std::array<std::set<std::string>, 2> folders_;
  std::vector<Missing> missing_;
  Selections result_;
};

}  // namespace

bool have_other_packages(const Sides& sides, const std::string& program) {
  const auto& [good, bad] = sides;
  if (good.names_packages() || bad.names_packages() ||
      good.software.empty() != bad.software.empty())
    return true;
  if (!good.software.empty() && (recorded_versions(good) != recorded_versions(bad) ||
                                 good.software.at("python") != bad.software.at("python")))
    return true;
  const std::optional<fs::path> first = python_of(good, program);
  const std::optional<fs::path> second = python_of(bad, program);
  std::error_code ignored;
  return first && second && !fs::equivalent(first->parent_path(), second->parent_path(), ignored) &&
         (packages::python_of_environment(*first) || packages::python_of_environment(*second));
}

Selections select_packages(const Sides& sides, const std::string& program, packages::Supply& supply,
                           bool fetches_unloaded) {
  return Selector(sides, program, supply, fetches_unloaded).select();
}

}  // namespace traindiff::commands
