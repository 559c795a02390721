#pragma once

#include "cuda/devices.hpp"

namespace traindiff::recorder {

// With the CUDA module that lies beside this library.
cuda::Devices& devices_of_process();

}  // namespace traindiff::recorder
