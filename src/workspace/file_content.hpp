#pragma once

#include <optional>
#include <string>

#include "tensor/source.hpp"
#include "workspace/file_history.hpp"

namespace traindiff::workspace {

// Those parts of the file, one after the other.
SourcePtr source_of_ranges(const fs::path& path, const std::vector<ByteRange>& ranges);
std::string read_ranges(const fs::path& path, const std::vector<ByteRange>& ranges);

bool have_same_content(const fs::path& left, const fs::path& right);

// Of the path itself, even if it is a link. Where that is not allowed, the times stay.
void set_times(const fs::path& path, std::optional<int64_t> accessed_ns, int64_t modified_ns);

}  // namespace traindiff::workspace
