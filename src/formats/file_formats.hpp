#pragma once

#include <string>
#include <string_view>

#include "formats/packing/archive.hpp"
#include "formats/support/builder.hpp"

namespace traindiff::formats {

// How much of a file's start a format sees when it is asked whether the file is its own.
inline constexpr size_t kHeadBytes = 4096;

// To add a format, write its two functions and list them in file_formats.cpp.
struct FileFormat {
  std::string_view name;
  // Sees the first bytes, and the file itself for formats that are marked elsewhere.
  bool (*recognises)(std::string_view head, const Source& file);
  void (*read)(const NamedFile& file, CheckpointBuilder& builder);
  // Without a magic number, a file that fails to read may be something else altogether.
  bool has_magic = true;
  // If not, such bytes in a pickle are compared as bytes, which is how stored digests have them.
  bool is_read_within_value = true;
};

// Null if the content is of no known format.
const FileFormat* format_of(const Source& file);

// Whether it is compressed as a whole, and no checkpoint that only starts as such files do.
bool is_compressed(const Source& file);

// The file without any compression around it. Throws an Error as soon as its start shows that it
// holds neither a checkpoint, nor an archive, nor a hash list.
NamedFile uncompressed(NamedFile file);

// Nothing for other files, among them the formats that are zip or tar archives in themselves.
std::optional<Archive> as_archive(const NamedFile& file);

void read_content(const NamedFile& file, CheckpointBuilder& builder);

// Reads the file `name`, in the builder's folder, as whatever its content is.
void read_any_file(const fs::path& name, CheckpointBuilder& builder);

}  // namespace traindiff::formats
