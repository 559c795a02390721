#pragma once

#include <map>
#include <string>
#include <vector>

#include "packages/python.hpp"
#include "packages/requirement.hpp"

namespace traindiff::packages {

// One release of a package, as it lies installed somewhere on this machine.
struct Distribution {
  // Stands for whatever lies among the packages and belongs to none.
  static constexpr const char* kStrayFiles = "(files of no package)";

  // A file, or a folder that is the package's alone.
  struct Entry {
    fs::path source;
    fs::path place;  // below the folder of packages; or else below the prefix
    bool is_in_site = true;
  };

  std::string name;
  std::string version;
  std::string url;        // that a requirements file gave
  std::string cache_tag;  // of the Python that it was compiled for, if it needs that one
  bool is_pure = false;
  // The folder or repository that it came from. An index's package of its name is then another one.
  std::string origin;
  bool is_editable = false;
  fs::path metadata;  // its folder, beside its modules
  std::vector<Requirement> needs;
  std::vector<Entry> entries;

  bool runs_on(const Python& python) const {
    return cache_tag.empty() || cache_tag == python.cache_tag;
  }
};

// Of packages with one name, only the first. `python` is the one that they were installed for.
std::vector<Distribution> distributions_in(const std::vector<fs::path>& folders,
                                           const Python& python);

// What an environment is to hold. It points into a Supply.
struct Selection {
  const Python* python = nullptr;
  std::map<std::string, const Distribution*> packages;

  // Null if it has none.
  const Distribution* find(const std::string& name) const;
  void put(const std::string& name, const Distribution* package);

  auto operator<=>(const Selection&) const = default;
};

// A package's need that a selection does not meet.
struct Conflict {
  const Distribution* dependent;
  const Requirement* need;
};

// Those of its needs that apply to this Python. Extras are left out.
std::vector<const Requirement*> needs_of(const Distribution& package, const Python& python);

bool meets(const Distribution* package, const Requirement& need);

std::vector<Conflict> conflicts_in(const Selection& selection);

}  // namespace traindiff::packages
