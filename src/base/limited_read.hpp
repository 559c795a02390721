#pragma once

#include <string>
#include <string_view>

#include "base/files.hpp"

namespace traindiff::inline base {

struct SizeLimit {
  size_t most_bytes;
  std::string_view kind_of_file;

  // Throws an Error that names `label` if `size` is past the limit.
  void check(size_t size, const std::string& label) const;
};

// Throws an Error past the limit, without reading on, even in a pipe.
std::string read_file_within(const fs::path& path, const SizeLimit& limit);

}  // namespace traindiff::inline base
