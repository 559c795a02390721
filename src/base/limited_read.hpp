#pragma once

#include <optional>

#include "base/files.hpp"

namespace traindiff::inline base {

// Nothing if there is more than `most_bytes`, which shows without reading on, even in a pipe.
std::optional<std::string> read_file_within(const fs::path& path, size_t most_bytes);

}  // namespace traindiff::inline base
