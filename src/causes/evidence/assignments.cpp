#include "causes/evidence/assignments.hpp"

#include <map>

namespace traindiff::causes {

std::vector<note::Setenv> lasting_assignments(const Recording& run) {
  std::vector<note::Setenv> all = run.notes<note::Setenv>();
  std::map<std::pair<std::string, std::string>, bool> ends_changed;
  for (const note::Setenv& each : all) ends_changed[{each.name, each.at.text()}] = each.changed;
  std::erase_if(all, [&](const note::Setenv& each) {
    return !ends_changed.at({each.name, each.at.text()});
  });
  return all;
}

}  // namespace traindiff::causes
