#pragma once

#include <string>
#include <string_view>

#include "formats/support/builder.hpp"

namespace traindiff::formats {

// To add a format, write its two functions and list them in file_formats.cpp.
struct FileFormat {
  std::string_view name;
  // Sees the first bytes, and the file itself for formats that are marked elsewhere.
  bool (*recognises)(std::string_view head, const Source& file);
  void (*read)(const SourcePtr& file, const fs::path& name, CheckpointBuilder& builder);
  // Without a magic number, a file that fails to read may be something else altogether.
  bool has_magic = true;
};

// Null if the content is of no known format.
const FileFormat* format_of(const Source& file);

// Reads the file `name`, in the builder's folder, as whatever its content is.
void read_any_file(const fs::path& name, CheckpointBuilder& builder);

}  // namespace traindiff::formats
