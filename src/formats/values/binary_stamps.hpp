#pragma once

#include <string_view>

#include "formats/values/plain_value.hpp"
#include "tensor/tensor.hpp"

// Times at which a run was running, saved as numbers: seconds since 1970 or their fractions, in UTC
// or in local time.
namespace traindiff::formats {

// Whether all of a tensor is such times, as a data frame's column of time stamps is.
bool is_times_of_run(const Tensor& tensor, const SavingRun& run);

// Whether the bytes of an unknown format hold such a time somewhere, or its date as text.
bool holds_time_of_run(std::string_view bytes, const SavingRun& run);

}  // namespace traindiff::formats
