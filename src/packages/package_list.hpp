#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "packages/distribution.hpp"
#include "packages/sources.hpp"

namespace traindiff::packages {

// It may have been a pipe, so its content comes with it.
struct ListFile {
  fs::path path;
  std::string bytes;
};

// What a requirements file or a lock file asks for on one Python.
struct PackageList {
  std::vector<Requirement> requirements;
  std::vector<Requirement> constraints;
  std::set<std::string> folders;  // of projects, which are left as they are installed
  bool is_complete = false;       // it has the packages' own dependencies too
  Sources sources;
  std::map<std::string, Sources> sources_by_package;
};

// Whether the text is of a requirements file, and not a list of variables.
bool is_requirements_text(const std::string& text);

// In pip's format, with the files that it includes. Throws an Error that names the line.
PackageList read_requirements(const ListFile& file, const Settings& markers);

// Whether it is of uv.lock, poetry.lock or pylock.toml, under any name.
bool is_lock_text(const std::string& text);

// Optional packages are taken only where `present` has them.
PackageList read_lock(const ListFile& file, const Selection& present);

// Throws an Error for a file that is too large to be a list.
std::string read_list_bytes(const fs::path& file);

}  // namespace traindiff::packages
