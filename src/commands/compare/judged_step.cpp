#include "commands/compare/judged_step.hpp"

#include <algorithm>

namespace traindiff::commands::parity {

TrackNumbers JudgedStep::present(std::initializer_list<Role> roles) const {
  TrackNumbers found;
  for (size_t i = 0; i < tracks.size(); ++i) {
    if (measures[i].is_present &&
        std::find(roles.begin(), roles.end(), tracks[i].role) != roles.end())
      found.push_back(i);
  }
  return found;
}

TrackNumbers JudgedStep::outside(TrackNumbers among) const {
  std::erase_if(among, [&](size_t i) { return rulings[i].grade != Grade::kOutside; });
  return among;
}

}  // namespace traindiff::commands::parity
