#include "formats/support/tree.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "formats/support/limits.hpp"
#include "tensor/file.hpp"

namespace traindiff::formats {
namespace {

class Disk final : public Tree {
 public:
  Entry entry(const fs::path& path) const override {
    std::error_code ignored;
    const fs::file_status own = fs::symlink_status(path, ignored);
    const bool is_link = fs::is_symlink(own);
    return {path, kind_of(is_link ? fs::status(path, ignored).type() : own.type()), is_link};
  }

  std::vector<Entry> list(const fs::path& folder) const override try {
    std::vector<Entry> entries;
    // A listing tells most types, which saves a system call for each file.
    for (const fs::directory_entry& each : fs::directory_iterator(folder)) {
      const bool is_plain = !each.is_symlink() && each.is_regular_file();
      entries.push_back(is_plain ? Entry{each.path(), Kind::kFile} : entry(each.path()));
    }
    std::sort(entries.begin(), entries.end(),
              [](const Entry& left, const Entry& right) { return left.path < right.path; });
    return entries;
  } catch (const fs::filesystem_error& error) {
    throw Error(fmt::format("cannot list {}: {}", folder.string(), error.code().message()));
  }

  fs::path link_text(const fs::path& link) const override {
    std::error_code ignored;
    return fs::read_symlink(link, ignored);
  }

  fs::path resolved(const fs::path& path) const override {
    std::error_code error;
    fs::path real = fs::canonical(path, error);
    return error ? path : real;
  }

  Nesting nesting() const override { return {}; }

 private:
  // What cannot be looked at counts as a file, so that opening it gives the reason.
  static Kind kind_of(fs::file_type type) {
    if (type == fs::file_type::not_found) return Kind::kMissing;
    if (type == fs::file_type::directory) return Kind::kFolder;
    return type == fs::file_type::regular || type == fs::file_type::none ? Kind::kFile
                                                                         : Kind::kOther;
  }

  SourcePtr open_file(const fs::path& path) const override { return open_source(path); }
};

}  // namespace

SourcePtr Tree::open(const fs::path& path) const {
  const Entry found = entry(path);
  if (found.kind == Kind::kFile) return open_file(path);
  if (found.kind != Kind::kMissing) throw Error(path.string() + " is not a regular file");
  throw Error(fmt::format("{} is {}; copy or download the whole checkpoint", path.string(),
                          found.is_link ? "a link to a missing file" : "missing"));
}

std::vector<Tree::Entry> Tree::files_below(const fs::path& folder, size_t depth) const {
  check_nesting(depth);
  std::vector<Entry> files;
  for (Entry& each : list(folder)) {
    if (each.kind != Kind::kFolder || each.is_link) {
      files.push_back(std::move(each));
      continue;
    }
    for (Entry& below : files_below(each.path, depth + 1)) files.push_back(std::move(below));
  }
  return files;
}

const TreePtr& disk() {
  static const TreePtr tree = std::make_shared<Disk>();
  return tree;
}

}  // namespace traindiff::formats
