#include "formats/reading.hpp"

#include <fmt/core.h>

#include "formats/file_formats.hpp"
#include "formats/folder_formats.hpp"
#include "formats/shards.hpp"
#include "tensor/file.hpp"

namespace traindiff::formats {

SourcePtr open_existing(const fs::path& path) {
  std::error_code error;
  if (fs::is_fifo(path, error)) throw Error(path.string() + " is not a regular file");
  if (fs::exists(path, error) || error) return open_source(path);
  throw Error(fmt::format("{} is {}; copy or download the whole checkpoint", path.string(),
                          fs::is_symlink(path, error) ? "a link to a missing file" : "missing"));
}

Checkpoint read_checkpoint(const fs::path& path, const CheckpointBuilder::Opener& opener) try {
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored);
  CheckpointBuilder builder(path.string(), is_folder ? path : path.parent_path(), opener);
  const std::string name = path.filename();
  if (is_folder) {
    const FolderFormat* format = folder_format_of(path);
    if (format == nullptr) throw Error("it is a folder, and not one checkpoint");
    format->read(builder);
    builder.set_format(format->name);
  } else if (shard_pattern(name) == name && !fs::exists(path, ignored)) {
    read_numbered_shards(name, builder);
  } else {
    read_any_file(name, builder);
  }
  return std::move(builder).finish();
} catch (const Error& error) {
  throw Error(fmt::format("cannot read {}: {}", path.string(), error.what()));
}

}  // namespace traindiff::formats
