#include "launch/provenance/installed_packages.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <fstream>

#include "base/text.hpp"
#include "tensor/digest.hpp"

namespace traindiff::launch {
namespace {

// Calls `visit(path, file)` for each line "path,sha256=...,size" that is not particular to one
// installation, as scripts and the hooks of editable installs are.
template <typename Visit>
void for_each_file(std::string_view record, const Visit& visit) {
  constexpr std::string_view kMark = ",sha256=";
  while (!record.empty()) {
    const std::string_view line = record.substr(0, record.find('\n'));
    record.remove_prefix(std::min(line.size() + 1, record.size()));
    const size_t mark = line.rfind(kMark);
    const size_t comma = line.rfind(',');
    if (mark == std::string_view::npos || comma == mark) continue;
    std::string_view path = line.substr(0, mark);
    if (path.starts_with('"') && path.size() > 2) path = path.substr(1, path.size() - 2);
    if (path.starts_with("../") || path.starts_with("bin/") || path.starts_with("__editable__") ||
        path.ends_with(".pth") || path.ends_with(".pyc") ||
        path.substr(0, path.find('/')).ends_with(".dist-info")) {
      continue;
    }
    InstalledPackage::File file{line.substr(0, comma).substr(mark + kMark.size())};
    std::from_chars(line.data() + comma + 1, line.data() + line.size(), file.size);
    visit(path, file);
  }
}

std::string version_in(const fs::path& metadata) {
  constexpr std::string_view kField = "Version:";
  for (const fs::path& path : {metadata / "METADATA", metadata / "PKG-INFO", metadata}) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line) && !line.empty();) {
      if (line.starts_with(kField)) return std::string(trimmed(line.substr(kField.size())));
    }
  }
  return "unknown";
}

}  // namespace

std::string package_name(std::string_view spelling) {
  std::string name;
  for (const char c : lower_case(std::string(spelling))) {
    const bool is_separator = c == '_' || c == '.' || c == '-';
    if (!is_separator || !name.ends_with('-')) name += is_separator ? '-' : c;
  }
  return name;
}

std::string_view top_level_of(std::string_view path_or_module) {
  return path_or_module.substr(0, path_or_module.find_first_of("/."));
}

// RECORD has URL-safe base64 without padding; a few tools have written hex.
std::string InstalledPackage::File::sha256() const {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  if (encoded_sha256.size() == 64) return std::string(encoded_sha256);
  std::string hex;
  uint32_t bits = 0;
  unsigned count = 0;
  for (const char digit : encoded_sha256.substr(0, encoded_sha256.find('='))) {
    bits = bits << 6U | (kDigits.find(digit == '+' ? '-' : digit == '/' ? '_' : digit) & 63U);
    for (count += 6; count >= 4; count -= 4) hex += "0123456789abcdef"[bits >> (count - 4) & 15U];
  }
  return hex;
}

InstalledPackage::InstalledPackage(const fs::path& metadata)
    : root_(metadata.parent_path()), record_stamp_(stamp_of(metadata / "RECORD")) {
  name_ = package_name(split(metadata.stem().string(), '-').front());
  version_ = version_in(metadata);
  std::string installer;
  std::ifstream(metadata / "INSTALLER") >> installer;
  is_of_conda_ = installer == "conda";
  binaries_are_as_recorded_ = !is_of_conda_ && installer != "rpm" && installer != "debian" &&
                              !root_.starts_with("/nix/") && !root_.starts_with("/usr/lib");
  if (record_stamp_ && std::ifstream(metadata / "RECORD")) record_ = read_file(metadata / "RECORD");
  for_each_file(record_, [&](std::string_view path, const File&) {
    if (!top_levels_.contains(top_level_of(path))) top_levels_.emplace(top_level_of(path));
  });
}

const std::map<std::string_view, InstalledPackage::File>& InstalledPackage::files() const {
  if (files_.empty()) {
    for_each_file(record_, [&](std::string_view path, const File& file) { files_[path] = file; });
  }
  return files_;
}

const std::string& InstalledPackage::build() const {
  if (build_.empty()) {
    std::string text;
    for (const auto& [path, file] : files()) text.append(path).append(file.encoded_sha256) += '\n';
    build_ = digest_of_text(text).hex();
  }
  return build_;
}

Packages installed_packages(const std::vector<std::string>& import_path) {
  static std::map<fs::path, std::shared_ptr<const InstalledPackage>> known;
  Packages packages;
  for (const std::string& root : import_path) {
    // setuptools and others put the copies that they carry on the import path.
    if (root.find("-packages/") != std::string::npos && !root.ends_with(".egg")) continue;
    std::set<fs::path> found;
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator(root, ignored)) {
      const fs::path extension = entry.path().extension();
      if (extension == ".dist-info" || extension == ".egg-info") found.insert(entry.path());
    }
    for (const fs::path& metadata : found) {
      std::shared_ptr<const InstalledPackage>& package = known[metadata];
      if (!package || package->record_stamp() != stamp_of(metadata / "RECORD")) {
        package = std::make_shared<InstalledPackage>(metadata);
      }
      packages.push_back(package);
    }
  }
  return packages;
}

}  // namespace traindiff::launch
