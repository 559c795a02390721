#pragma once

#include <vector>

#include "causes/definition.hpp"

namespace traindiff::causes {

// The experiments of all causes that apply to one command.
class CausePins {
 public:
  explicit CausePins(const FirstRuns& runs);

  experiment::Pins pins() const;
  const CausePin& at(experiment::PinSet pin) const;

  // The narrow pin that would remove `cause`, or 0.
  experiment::PinSet pin_for(const Cause& cause) const;

  bool repeats_names(experiment::PinSet set) const;

 private:
  std::vector<CausePin> all_;
};

}  // namespace traindiff::causes
