#pragma once

#include "cuda/devices.hpp"

namespace traindiff {

// With the CUDA module that lies beside this library.
cuda::Devices& devices_of_process();

}  // namespace traindiff
