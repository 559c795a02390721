#include "formats/reading.hpp"

#include <fmt/core.h>

#include "formats/file_formats.hpp"
#include "formats/folder_formats.hpp"
#include "formats/shards.hpp"

namespace traindiff::formats {

Checkpoint read_checkpoint(const fs::path& path, const TreePtr& tree,
                           const CheckpointBuilder::Opener& opener) try {
  const bool is_folder = tree->has_folder(path);
  CheckpointBuilder builder(path.string(), is_folder ? path : path.parent_path(), tree, opener);
  const std::string name = path.filename();
  if (is_folder) {
    const FolderFormat* format = folder_format_of(*tree, path);
    if (format == nullptr) throw Error("it is a folder, and not one checkpoint");
    format->read(builder);
    builder.set_format(format->name);
  } else if (shard_pattern(name) == name && !tree->has(path)) {
    read_numbered_shards(name, builder);
  } else {
    read_any_file(name, builder);
  }
  return std::move(builder).finish();
} catch (const Error& error) {
  throw_unreadable(path, error);
}

void throw_unreadable(const fs::path& path, const Error& cause) {
  throw Error(fmt::format("cannot read {}: {}", path.string(), cause.what()));
}

}  // namespace traindiff::formats
