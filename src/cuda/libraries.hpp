#pragma once

#include <map>
#include <string>

namespace traindiff::cuda {

// The versions of cuBLAS, cuDNN and NCCL, by those names, as far as this process has loaded them.
// It loads nothing and needs no device.
std::map<std::string, std::string> loaded_library_versions();

}  // namespace traindiff::cuda
