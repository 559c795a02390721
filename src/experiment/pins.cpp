#include "experiment/pins.hpp"

#include <limits>
#include <stdexcept>

#include "base/text.hpp"

namespace traindiff::experiment {

Pins::Pins(std::vector<Pin> pins) : pins_(std::move(pins)) {
  if (pins_.size() > std::numeric_limits<PinSet>::digits)
    throw std::logic_error("PinSet needs more bits");
}

PinSet Pins::with(const std::function<bool(Reach)>& test) const {
  PinSet set = 0;
  for (size_t i = 0; i < pins_.size(); ++i) set |= test(pins_[i].reach) ? bit(i) : 0;
  return set;
}

std::vector<std::string> Pins::labels(PinSet set) const {
  std::vector<std::string> found;
  for (size_t i = 0; i < pins_.size(); ++i) {
    if ((set & bit(i)) != 0) found.push_back(pins_[i].label);
  }
  return found;
}

std::string Pins::label(PinSet set) const {
  return set == 0 ? "unchanged" : joined(labels(set), ", ");
}

void Pins::apply(PinSet set, launch::Setup& setup, PinSet varied) const {
  for (size_t i = 0; i < pins_.size(); ++i) {
    if ((set & bit(i)) != 0 && pins_[i].apply) pins_[i].apply(setup, (varied & bit(i)) != 0);
  }
}

std::vector<PinSet> Pins::ladder(PinSet best_guess, PinSet suspected) const {
  // Stale memory repeats once allocations do, so a fill is always offered beside these.
  const PinSet steady_memory = with(Reach::kHashes) | with(Reach::kEverything);
  std::vector<PinSet> rungs;
  const PinSet used = all() & ~with(Reach::kUnused);
  for (PinSet rung : {best_guess, suspected, used & ~with(Reach::kEverything), used, all()}) {
    if ((rung & steady_memory) != 0) rung |= with(Reach::kMemory);
    if (rung != 0 && (rungs.empty() || rungs.back() != rung)) rungs.push_back(rung);
  }
  return rungs;
}

}  // namespace traindiff::experiment
