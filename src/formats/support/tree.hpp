#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/files.hpp"
#include "formats/support/nesting.hpp"
#include "tensor/source.hpp"

namespace traindiff::formats {

// Folders and files, on disk or in an archive. Any number of threads may use one.
class Tree {
 public:
  enum class Kind : uint8_t { kMissing, kFile, kFolder, kOther };

  struct Entry {
    fs::path path;
    Kind kind = Kind::kMissing;  // of what it leads to
    bool is_link = false;
  };

  virtual ~Tree() = default;

  virtual Entry entry(const fs::path& path) const = 0;
  // In the order of their names. Throws an Error if the folder cannot be listed.
  virtual std::vector<Entry> list(const fs::path& folder) const = 0;
  virtual fs::path link_text(const fs::path& link) const = 0;
  // The same for every path that leads to one place, which must exist.
  virtual fs::path resolved(const fs::path& path) const = 0;
  // For the reading of one of its files.
  virtual Nesting nesting() const = 0;

  bool has(const fs::path& path) const { return entry(path).kind != Kind::kMissing; }
  bool has_file(const fs::path& path) const { return entry(path).kind == Kind::kFile; }
  bool has_folder(const fs::path& path) const { return entry(path).kind == Kind::kFolder; }

  // Opens a file that a checkpoint cannot do without.
  SourcePtr open(const fs::path& path) const;

  // All but the folders, to any depth. Links to folders are listed, and not followed.
  std::vector<Entry> files_below(const fs::path& folder, size_t depth = 0) const;

 private:
  virtual SourcePtr open_file(const fs::path& path) const = 0;
};

using TreePtr = std::shared_ptr<const Tree>;

const TreePtr& disk();

}  // namespace traindiff::formats
