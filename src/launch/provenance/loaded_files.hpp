#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "protocol/notes.hpp"

namespace traindiff::launch {

// The code that the processes of one run have loaded. They leave it in files named loaded-*, as
// records that end in a NUL and start with a letter:
//   P<folder>        an entry of sys.path, in order
//   M<name>=<path>   a Python module
//   S<path>          a module of the standard library
//   B<path>          a program or a shared library
//   U<use> <step> <name>   the use of a top-level module, as in the note `package-use`
struct LoadedFiles {
  enum class Role : uint8_t { kBinary, kStandardModule, kModule };
  struct Use {
    Role role = Role::kBinary;
    std::string module;
  };

  std::vector<std::string> import_path;  // these and the files' folders are canonical
  std::set<std::string> searched;        // those of them that are in a Python's sys.path
  std::map<std::string, Use> files;
  std::vector<note::PackageUse> module_uses;  // with a module's name for the package's

  void add(std::string_view records);

 private:
  const std::string& canonical_folder(const std::string& folder);
  void add_folder(const std::string& folder);
  void add_file(std::string_view path, Use use);

  std::map<std::string, std::string> canonical_;
};

LoadedFiles read_loaded_files(const fs::path& folder);

}  // namespace traindiff::launch
