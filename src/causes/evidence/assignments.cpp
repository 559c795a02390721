#include "causes/evidence/assignments.hpp"

#include <map>

namespace traindiff::causes {

std::vector<note::Setenv> lasting_assignments(const Recording& run) {
  std::vector<note::Setenv> all = run.notes<note::Setenv>();
  // An assignment counts unless another replaces it before a further library could read it.
  const auto period = [](const note::Setenv& each) {
    return std::tuple(each.pid, each.name, std::vector<std::string>(each.started));
  };
  std::map<decltype(period(all.front())), int64_t> last_ns;
  for (const note::Setenv& each : all) last_ns[period(each)] = each.time_ns;
  std::erase_if(all, [&](const note::Setenv& each) {
    return !each.changed || each.time_ns != last_ns.at(period(each));
  });
  return all;
}

}  // namespace traindiff::causes
