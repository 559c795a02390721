#include "packages/sources.hpp"

#include <sstream>

#include "base/text.hpp"

namespace traindiff::packages {

void Sources::add_option(const std::string& name, const std::string& value,
                         const fs::path& folder) {
  if (name == "index-url" || name == "i") {
    index = value;
  } else if (name == "extra-index-url") {
    add_once(extra_indexes, value);
  } else if (name == "find-links" || name == "f") {
    const std::string path = value.starts_with("file://") ? value.substr(sizeof "file:/") : value;
    std::error_code ignored;
    // pip passes over a folder that is not there, and uv would stop.
    if (fs::exists(folder / path, ignored) || fs::exists(path, ignored)) {
      add_once(wheel_folders,
               fs::absolute(fs::exists(folder / path, ignored) ? folder / path : fs::path(path)));
    } else if (path.find("://") != std::string::npos || path.find('%') != std::string::npos) {
      add_once(wheel_folders, value);
    }
  } else if (name == "trusted-host") {
    add_once(trusted_hosts, value);
  } else if (name == "cert") {
    certificates = value;
  } else if (name == "no-index") {
    const std::string word = lower_case(value);
    has_no_index = word != "0" && word != "off" && !word.starts_with('f') && !word.starts_with('n');
  }
}

void Sources::add(const Sources& more) {
  if (!more.index.empty()) index = more.index;
  if (!more.certificates.empty()) certificates = more.certificates;
  has_no_index |= more.has_no_index;
  for (const auto list :
       {&Sources::extra_indexes, &Sources::wheel_folders, &Sources::trusted_hosts}) {
    for (const std::string& each : more.*list) add_once(this->*list, each);
  }
}

Sources sources_of_pip(const Settings& options) {
  Sources sources;
  for (const auto& [name, values] : options) {
    std::istringstream words(values);
    for (std::string value; words >> value;) sources.add_option(name, value);
  }
  return sources;
}

}  // namespace traindiff::packages
