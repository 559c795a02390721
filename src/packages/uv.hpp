#pragma once

#include <functional>
#include <map>

#include "base/error.hpp"
#include "packages/package_list.hpp"
#include "packages/tool.hpp"

namespace traindiff::packages {

// What uv could not find, resolve or install. The message is its own.
class Unavailable : public Error {
 public:
  using Error::Error;
};

// The installer uv, with a cache of our own. It is looked for only when it is first needed.
class Uv {
 public:
  Uv(fs::path scratch, std::function<void()> while_waiting)
      : scratch_(std::move(scratch)), while_waiting_(std::move(while_waiting)) {}

  static fs::path cache();

  // Takes the sources that pip is set up for there, and looks for the program beside it.
  void add_settings_of(const Python& python);
  void add_sources(const PackageList& list);
  // No index is asked for this package, since what it has under that name is someone else's.
  void keep_local(const std::string& name) { by_package_[name].has_no_index = true; }
  bool has_own_sources(const std::string& name) const { return by_package_.contains(name); }

  // Without their dependencies, into a new folder of packages, which it returns. Says on standard
  // error what it has to download.
  fs::path install(const std::vector<Requirement>& pins, const Python& python, bool may_build);

  // The versions that meet the list, with all dependencies. It keeps to `preferred` where it can.
  std::vector<Requirement> resolve(const PackageList& list, const Selection& preferred);

  // The latest version that meets `need`, for any platform.
  std::string latest(const Requirement& need, const Python& python, bool with_prereleases,
                     bool is_offline);

  std::optional<fs::path> find_python(const std::string& version);

  const std::vector<std::string>& downloaded() const { return downloaded_; }

 private:
  const fs::path& program();
  ToolResult run(std::vector<std::string> words, const Settings& variables = {});
  ToolResult run_pip(std::vector<std::string> words, const Python& python,
                     const std::string& package);
  std::vector<Requirement> compile(const PackageList& list, const Selection& preferred,
                                   std::vector<std::string> options);
  void announce(const std::vector<std::string>& names);

  fs::path scratch_;
  std::function<void()> while_waiting_;
  std::vector<fs::path> pythons_;
  fs::path program_;
  Sources sources_;
  std::map<std::string, Sources> by_package_;
  int installs_ = 0;
  std::vector<std::string> downloaded_;
};

// "numpy==1.26.4", or a URL without its password.
std::string shown(const Requirement& pin);

}  // namespace traindiff::packages
