#pragma once

#include "launch/settings/setup.hpp"
#include "recording/recording.hpp"

namespace traindiff::experiment {

// A cache keeps the kernels that the first run chose by timing, so reruns agree, and a run on a new
// machine need not. Whether a rerun should start with empty caches for that reason.
inline bool wants_cold_rerun(const Recording& first, const launch::Setup& setup) {
  const auto choice = setup.switches.find("cold_rerun");
  return first.has<note::KernelCache>() &&
         (choice == setup.switches.end() || choice->second == "on");
}

}  // namespace traindiff::experiment
