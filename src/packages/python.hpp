#pragma once

#include <optional>
#include <string>
#include <vector>

#include "recording/manifest.hpp"

namespace traindiff::packages {

// An interpreter on this machine, in the environment that it belongs to.
struct Python {
  // Starts it. Throws an Error if that fails.
  static Python at(const fs::path& executable);

  fs::path executable;
  fs::path base;  // the program that its environment was made from
  fs::path prefix;
  std::string cache_tag;          // "cpython-311", which compiled packages are built for
  std::vector<fs::path> folders;  // of packages, in the order of the import path
  Settings markers;
  Settings pip_options;

  const std::string& version() const { return markers.at("python_full_version"); }
  bool is_of_conda() const { return fs::exists(prefix / "conda-meta"); }
};

// The first in the folders of `path`, which is written as PATH is.
std::optional<fs::path> on_path(const std::string& program, const std::string& path);

// The interpreter of a virtual or a conda environment, which `path` is or lies in.
std::optional<fs::path> python_of_environment(const fs::path& path);

// The interpreter that `program` is, or belongs to; else the one that it would find on `path`.
std::optional<fs::path> python_for(const std::string& program, const std::string& path);

// Whether it is called as interpreters are: python, python3 or python3.12.
bool is_named_python(const fs::path& program);

}  // namespace traindiff::packages
