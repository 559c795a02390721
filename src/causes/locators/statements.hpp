#pragma once

#include "causes/definition.hpp"

namespace traindiff::causes {

// These trace the statements of two runs, and give `cause` the first that turned equal values into
// different ones and whose result went on to reach the training state.

// How far past its first difference a traced run goes: another order need not show in that step.
inline constexpr int64_t kTracedStepsBeyond = 10;

// Both runs were made with the request `Statements`.
void place_at_origin(Cause& cause, const Recording& a, const Recording& b);

// The second run has the other value of the needed pin.
void locate_by_varied_pin(Cause& cause, const NeededPin& needed);

// For a difference that comes by itself under `pins`.
void locate_by_chance(Cause& cause, experiment::PinSet pins,
                      experiment::ProcessLaboratory& laboratory);

}  // namespace traindiff::causes
