#pragma once

#include "base/files.hpp"

namespace traindiff::inline base {

// A part of traindiff in lib/traindiff, beside the bin folder of the running program. Throws an
// Error if it is not there.
fs::path runtime_file(const fs::path& relative);

}  // namespace traindiff::inline base
