#pragma once

#include <string>
#include <vector>

#include "causes/evidence/evidence.hpp"

namespace traindiff::causes {

// Whether they had equal first weights, data and draws, so that only arithmetic is left.
bool arithmetic_differs(const Evidence& evidence);

// The same, and both ran on a GPU.
bool gpu_arithmetic_differs(const Evidence& evidence);

// The same, and they part as other kernels would make them.
bool gpu_kernels_may_differ(const Evidence& evidence);

bool uses_xla(const Recording& run);

// The last value counts. A flag that stands alone is "true".
std::string xla_flag(const Recording& run, const std::string& name);
bool has_deterministic_xla(const Recording& run);
inline constexpr const char* kXlaFix =
    "XLA_FLAGS=--xla_gpu_deterministic_ops=true  # before the command";

bool either_has(const Evidence& evidence, const std::string& name, std::string_view value);

std::vector<std::string> differing_variables(const Evidence& evidence,
                                             std::vector<std::string> among);
std::vector<std::string> differing_allocator_variables(const Evidence& evidence);
inline constexpr const char* kFreeMemorySummary =
    "the amount of free GPU memory changes which kernels are chosen";

}  // namespace traindiff::causes
