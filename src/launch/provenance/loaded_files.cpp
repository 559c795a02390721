#include "launch/provenance/loaded_files.hpp"

#include "base/text.hpp"

namespace traindiff::launch {

const std::string& LoadedFiles::canonical_folder(const std::string& folder) {
  const auto [known, added] = canonical_.try_emplace(folder);
  std::error_code ignored;
  if (added) known->second = fs::canonical(folder, ignored);
  return known->second;
}

void LoadedFiles::add_folder(const std::string& folder) {
  const std::string& canonical = canonical_folder(folder);
  if (!canonical.empty()) add_once(import_path, canonical);
}

// The file's own name is kept: some installers link each file into a store.
void LoadedFiles::add_file(std::string_view path, Use use) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos || path.ends_with("/libtraindiff.so") ||
      path.ends_with("/libtraindiff_preload.so") || path.starts_with("/proc/"))
    return;
  const std::string& folder = canonical_folder(std::string(path.substr(0, slash + 1)));
  if (folder.empty()) return;
  Use& known = files[(folder == "/" ? "" : folder) + std::string(path.substr(slash))];
  if (use.role > known.role) known = std::move(use);
}

void LoadedFiles::add(std::string_view records) {
  for (const std::string& record : split(records, '\0')) {
    if (record.empty()) continue;
    const std::string text = record.substr(1);
    const size_t equals = text.find('=');
    if (record[0] == 'P') {
      add_folder(text);
      searched.insert(canonical_folder(text));
    } else if (record[0] == 'M' && equals != std::string::npos) {
      add_file(text.substr(equals + 1), {Role::kModule, text.substr(0, equals)});
    } else if (record[0] == 'U') {
      const std::vector<std::string> words = split(text, ' ');
      const auto use = spelled<note::PackageUse::Use>(words.front());
      if (use && words.size() == 3)
        module_uses.push_back({words[2], *use, std::strtoll(words[1].c_str(), nullptr, 10)});
    } else if (record[0] == 'S') {
      add_file(text, {Role::kStandardModule});
    } else if (record[0] == 'B') {
      add_file(text, {Role::kBinary});
      // A native program can take its libraries from a Python package.
      constexpr std::string_view kPackages = "/site-packages/";
      if (const size_t at = text.find(kPackages); at != std::string::npos) {
        add_folder(text.substr(0, at + kPackages.size()));
      }
    }
  }
}

LoadedFiles read_loaded_files(const fs::path& folder) {
  LoadedFiles loaded;
  std::error_code ignored;
  for (const auto& file : fs::directory_iterator(folder, ignored)) {
    if (file.path().filename().string().starts_with("loaded-")) loaded.add(read_file(file.path()));
  }
  return loaded;
}

}  // namespace traindiff::launch
