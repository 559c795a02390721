#pragma once

#include <string>
#include <vector>

#include "recording/manifest.hpp"

namespace traindiff::packages {

// Where packages come from, beside what uv is set up for.
struct Sources {
  std::string index;  // in place of the usual one
  std::vector<std::string> extra_indexes;
  std::vector<std::string> wheel_folders;  // or pages of links
  std::vector<std::string> trusted_hosts;
  std::string certificates;
  bool has_no_index = false;

  // Takes one of pip's options, without its dashes. One that is not about sources is ignored.
  // Relative paths start at `folder`, if they exist there.
  void add_option(const std::string& name, const std::string& value, const fs::path& folder = {});

  void add(const Sources& more);
};

Sources sources_of_pip(const Settings& options);

}  // namespace traindiff::packages
