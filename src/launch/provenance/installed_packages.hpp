#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "launch/provenance/file_digests.hpp"

namespace traindiff::launch {

// An installed Python distribution, and what its RECORD says that its files were.
class InstalledPackage {
 public:
  struct File {
    std::string_view encoded_sha256;
    uint64_t size = 0;

    std::string sha256() const;  // in hex
  };

  // `metadata` is a .dist-info or an .egg-info.
  explicit InstalledPackage(const fs::path& metadata);
  InstalledPackage(const InstalledPackage&) = delete;
  InstalledPackage& operator=(const InstalledPackage&) = delete;

  const std::string& name() const { return name_; }  // normalised, as "scikit-learn"
  const std::string& version() const { return version_; }
  const std::string& root() const { return root_; }  // its entry of the import path
  // The time of the install. Installers write RECORD last.
  const std::optional<FileStamp>& record_stamp() const { return record_stamp_; }
  // conda and system packagers rewrite binaries after RECORD has been written.
  bool binaries_are_as_recorded() const { return binaries_are_as_recorded_; }
  bool is_of_conda() const { return is_of_conda_; }
  // The names that it puts into `root`, up to their first dot.
  const std::set<std::string, std::less<>>& top_levels() const { return top_levels_; }

  // By their paths below `root`.
  const std::map<std::string_view, File>& files() const;
  // Tells apart two builds of one version.
  const std::string& build() const;

 private:
  std::string name_;
  std::string version_;
  std::string root_;
  std::optional<FileStamp> record_stamp_;
  bool binaries_are_as_recorded_ = true;
  bool is_of_conda_ = false;
  std::string record_;
  std::set<std::string, std::less<>> top_levels_;
  mutable std::map<std::string_view, File> files_;
  mutable std::string build_;
};

using Packages = std::vector<std::shared_ptr<const InstalledPackage>>;

// In the order of the import path. A launcher reads each install record once.
Packages installed_packages(const std::vector<std::string>& import_path);

// Normalised: "scikit-learn" of "Scikit_Learn".
std::string package_name(std::string_view spelling);

// "numpy" of "numpy/_core/__init__.py", "numpy.libs/a.so" and "numpy.linalg".
std::string_view top_level_of(std::string_view path_or_module);

}  // namespace traindiff::launch
