#include "causes/cause_pins.hpp"

#include <algorithm>
#include <bit>

namespace traindiff::causes {

CausePins::CausePins(const FirstRuns& runs) {
  for (const CauseId id : all_causes()) {
    if (definition_of(id).pins == nullptr) continue;
    for (CausePin& each : definition_of(id).pins(runs)) all_.push_back(std::move(each));
  }
  std::stable_sort(all_.begin(), all_.end(), [](const CausePin& left, const CausePin& right) {
    return left.pin.reach < right.pin.reach;
  });
}

experiment::Pins CausePins::pins() const {
  std::vector<experiment::Pin> pins;
  pins.reserve(all_.size());
  for (const CausePin& each : all_) pins.push_back(each.pin);
  return experiment::Pins(std::move(pins));
}

const CausePin& CausePins::at(experiment::PinSet pin) const {
  return all_.at(std::countr_zero(pin));
}

experiment::PinSet CausePins::pin_for(const Cause& cause) const {
  for (const std::string& subject : {cause.subject, std::string()}) {
    for (size_t i = 0; i < all_.size() && all_[i].pin.reach < experiment::Reach::kEverything; ++i) {
      if (all_[i].cause.id == cause.id && all_[i].cause.subject == subject)
        return experiment::bit(i);
    }
  }
  return 0;
}

bool CausePins::repeats_names(experiment::PinSet set) const {
  for (size_t i = 0; i < all_.size(); ++i) {
    if ((set & experiment::bit(i)) != 0 && all_[i].repeats_names) return true;
  }
  return false;
}

}  // namespace traindiff::causes
