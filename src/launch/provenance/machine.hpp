#pragma once

#include "recording/manifest.hpp"

namespace traindiff::launch {

// What about this machine can change a result: CPU, cores, system, GPUs and their driver. It
// creates no CUDA context.
Settings describe_machine();

}  // namespace traindiff::launch
