#pragma once

#include <deque>
#include <set>

#include "packages/uv.hpp"

namespace traindiff::packages {

// All the Pythons and releases that a command has at hand: those of environments on this machine,
// and those that uv fetches for it. What cannot be had throws Unavailable.
class Supply {
 public:
  Supply(const fs::path& scratch, std::function<void()> while_waiting)
      : uv_(scratch, std::move(while_waiting)) {}

  // What the environment of this interpreter holds. It is only read.
  const Selection& environment_of(const fs::path& executable);

  // That very version, or else another of the same series; null if there is none.
  const Python* find_python(const std::string& version);

  // Null unless it is on the disk already.
  const Distribution* find(const Requirement& pin, const Python& python) const;
  const Distribution& obtain(const Requirement& pin, const Python& python, bool may_build = true);
  // That release as its index has it, though a copy is at hand.
  const Distribution& published_copy_of(const Distribution& package, const Python& python);
  // Faster than one by one. What fails is left to `obtain`.
  void obtain_all(std::vector<Requirement> pins, const Python& python);

  // One version for each package that the list asks for, or that those need.
  std::vector<Requirement> pins_for(const PackageList& list, const Selection& present);

  // Those strictly between the two, in order from `first` to `last`, which may be the older one.
  std::vector<std::string> releases_between(const Distribution& first, const Distribution& last,
                                            const Python& python);

  Uv& uv() { return uv_; }

 private:
  void add_installed(const std::vector<Requirement>& pins, const Python& python, bool may_build);
  const Distribution& install(const Requirement& pin, const Python& python, bool may_build);

  Uv uv_;
  std::deque<Python> pythons_;
  std::deque<Distribution> distributions_;
  std::map<fs::path, Selection> environments_;                             // by prefix
  std::map<std::pair<std::string, const Python*>, std::string> failures_;  // by pin
};

Requirement pin_of(const std::string& name, const std::string& version);

}  // namespace traindiff::packages
