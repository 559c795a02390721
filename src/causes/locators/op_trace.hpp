#pragma once

#include "recording/recording.hpp"
#include "result/report.hpp"

namespace traindiff {

// Gives `cause` the op, and its line or module, that a run traced at `step` saw vary for equal
// inputs. False if it saw none.
bool place_at_varying_op(Cause& cause, const Recording& traced, int64_t step);

}  // namespace traindiff
