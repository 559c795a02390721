#pragma once

#include "experiment/process_laboratory.hpp"
#include "result/report.hpp"

namespace traindiff {

// Finds the line where the variation behind `pin` enters the user's code, with the other pins of
// `sufficient` in place. Leaves `cause` as it is where it finds none.
void locate(Cause& cause, Pin pin, PinSet sufficient, ProcessLaboratory& laboratory);

// The same for a difference that remains under `pins`, whatever its cause.
void locate_remaining(Cause& cause, PinSet pins, ProcessLaboratory& laboratory);

}  // namespace traindiff
