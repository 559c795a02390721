#pragma once

#include <string_view>

#include "formats/support/builder.hpp"

namespace traindiff::formats {

// A format in which a whole folder, the builder's, is one checkpoint.
struct FolderFormat {
  std::string_view name;
  bool (*recognises)(const Tree& tree, const fs::path& folder);
  void (*read)(CheckpointBuilder& builder);
  // Whether a file at this path below the folder is a part of the checkpoint.
  bool (*owns)(const Tree& tree, const fs::path& folder, const fs::path& relative);
};

// Null for an ordinary folder.
const FolderFormat* folder_format_of(const Tree& tree, const fs::path& folder);

}  // namespace traindiff::formats
