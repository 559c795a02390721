#include "launch/provenance/fingerprint.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "launch/provenance/installed_packages.hpp"
#include "tensor/digest.hpp"

namespace traindiff::launch {
namespace {

using Role = LoadedFiles::Role;

constexpr size_t kShortDigest = 12;

// Importing a framework maps gigabytes of libraries, and reading them would take longer than a
// short training. One that has its recorded size, and has not been touched since the install, is
// taken at its record's word.
bool is_too_large_to_doubt(const FileStamp& stamp, const InstalledPackage::File& recorded,
                           const InstalledPackage& package) {
  constexpr uint64_t kLarge = 8U << 20U;
  const FileStamp& install = *package.record_stamp();
  return stamp.size >= kLarge && stamp.size == recorded.size &&
         stamp.modified_ns <= install.modified_ns && stamp.changed_ns <= install.changed_ns;
}

// conda writes the environment's folder into files, and leaves their record as it was built.
bool is_relocated(const std::string& path, const InstalledPackage& package) {
  if (!package.is_of_conda()) return false;
  const std::string real = fs::canonical(path);
  return read_file(path).find(real.substr(0, real.rfind("/lib/python"))) != std::string::npos;
}

std::optional<std::string_view> below(std::string_view path, const std::string& root) {
  if (!path.starts_with(root) || path.substr(root.size(), 1) != "/") return std::nullopt;
  return path.substr(root.size() + 1);
}

// "a/b.py" for the module a.b, wherever it lies.
std::string portable_name(const fs::path& path, const std::string& module) {
  auto folders =
      std::count(module.begin(), module.end(), '.') + (path.stem() == "__init__" ? 1 : 0);
  fs::path name = path.filename();
  for (fs::path above = path.parent_path(); folders-- > 0; above = above.parent_path()) {
    name = above.filename() / name;
  }
  return name;
}

class Survey {
 public:
  Survey(const LoadedFiles& loaded, int64_t started_ns)
      : packages_(installed_packages(loaded.import_path)),
        searched_(loaded.searched),
        started_ns_(started_ns) {
    std::map<std::string, std::string> root_by_name;
    for (const auto& package : packages_) {
      roots_.insert(package->root());
      for (const std::string& name : package->top_levels()) providers_[name].push_back(&*package);
      if (root_by_name.emplace(package->name(), package->root()).first->second == package->root()) {
        values_["package " + package->name()].insert(package->version());
      }
    }
    for (const auto& [path, use] : loaded.files) add(path, use);
    add_uses(loaded.module_uses);
  }

  SoftwareFingerprint result() && {
    for (const auto& [package, files] : modified_) add_modified(*package, files);
    for (const auto& [name, values] : values_) {
      result_.facts[name] = joined({values.begin(), values.end()}, " and ");
    }
    std::sort(result_.warnings.begin(), result_.warnings.end());
    return std::move(result_);
  }

 private:
  void add(const std::string& path, const LoadedFiles::Use& use) {
    const std::optional<FileStamp> stamp = stamp_of(path);
    if (!stamp) return;
    std::string digest = check_against_records(path, *stamp);
    const bool is_installed = !digest.empty();
    if (!is_installed) digest = sha256_of_file(path, *stamp);
    if (digest.empty()) return;
    if (path.find_first_of("\n\\") == std::string::npos) {
      result_.checksums += fmt::format("{}  {}\n", digest, path);
    }
    if (use.role == Role::kModule) look_for_shadowed(use.module, path);
    if (is_installed || use.role == Role::kStandardModule) return;

    digest.resize(kShortDigest);
    if (stamp->changed_ns > started_ns_) {
      // Compilers generate code in caches, under names that never repeat.
      if (!below(path, working_folder_)) return;
      digest += " (written during the run)";
    }
    values_[use.role == Role::kModule ? "module " + portable_name(path, use.module)
                                      : "binary " + fs::path(path).filename().string()]
        .insert(digest);
  }

  // The file's digest, or "" if no package has installed it.
  std::string check_against_records(const std::string& path, const FileStamp& stamp) {
    std::string digest;
    for (const std::string& root : roots_) {
      const std::optional<std::string_view> name = below(path, root);
      const auto providers = name ? providers_.find(top_level_of(*name)) : providers_.end();
      if (providers == providers_.end()) continue;
      for (const InstalledPackage* package : providers->second) {
        const auto file = package->files().find(*name);
        if (package->root() != root || file == package->files().end()) continue;
        if (!package->binaries_are_as_recorded() && !path.ends_with(".py")) continue;
        const std::string expected = file->second.sha256();
        digest = is_too_large_to_doubt(stamp, file->second, *package) ? expected
                                                                      : sha256_of_file(path, stamp);
        values_["build " + package->name()].insert(package->build().substr(0, kShortDigest));
        if (!digest.empty() && digest != expected && !is_relocated(path, *package))
          modified_[package][std::string(*name)] = digest;
      }
    }
    return digest;
  }

  // Several packages can share a top-level module, and only those that were loaded count.
  void add_uses(const std::vector<note::PackageUse>& module_uses) {
    std::map<std::pair<std::string, note::PackageUse::Use>, int64_t> earliest;
    for (const note::PackageUse& each : module_uses) {
      for (const InstalledPackage* package : providers_[each.package]) {
        if (!values_.contains("build " + package->name())) continue;
        int64_t& step = earliest.try_emplace({package->name(), each.use}, each.step).first->second;
        step = std::min(step, each.step);
      }
    }
    for (const auto& [key, step] : earliest) result_.uses.push_back({key.first, key.second, step});
  }

  void add_modified(const InstalledPackage& package, const Settings& files) {
    std::vector<std::string> names;
    std::string digests;
    for (const auto& [name, digest] : files) {
      names.push_back(name);
      digests += digest;
    }
    values_["modified " + package.name()].insert(fmt::format(
        "{}, now {}", listed(names), digest_of_text(digests).hex().substr(0, kShortDigest)));
    result_.warnings.push_back(
        fmt::format("{} {} was modified after it was installed: {} changed in {}; reinstall it",
                    package.name(), package.version(), listed(names), package.root()));
  }

  void look_for_shadowed(const std::string& module, const std::string& path) {
    const auto providers = providers_.find(top_level_of(module));
    if (providers == providers_.end()) return;
    std::string stem = module;
    std::replace(stem.begin(), stem.end(), '.', '/');
    for (const InstalledPackage* package : providers->second) {
      if (!searched_.contains(package->root()) || below(path, package->root()) ||
          shadowed_.contains(package))
        continue;
      for (const std::string& start : {stem + "/__init__.", stem + "."}) {
        const auto file = package->files().lower_bound(start);
        if (file == package->files().end() || !file->first.starts_with(start)) continue;
        const fs::path hidden = fs::path(package->root()) / file->first;
        if (std::error_code error; fs::equivalent(hidden, path, error) || error) continue;
        add_shadowed(*package, module, path);
        break;
      }
    }
  }

  void add_shadowed(const InstalledPackage& package, const std::string& module,
                    const std::string& path) {
    shadowed_.insert(&package);
    values_["shadowed " + package.name()].insert(
        fmt::format("{} by another {}", package.version(), top_level_of(module)));
    result_.warnings.push_back(
        fmt::format("{3} was imported from {4}, although {0} {1} is installed in {2}",
                    package.name(), package.version(), package.root(), module, path));
  }

  Packages packages_;
  const std::set<std::string>& searched_;
  int64_t started_ns_;
  std::string working_folder_ = fs::current_path();
  std::set<std::string> roots_;
  std::map<std::string, std::vector<const InstalledPackage*>, std::less<>> providers_;
  std::map<const InstalledPackage*, Settings> modified_;  // files and their digests
  std::set<const InstalledPackage*> shadowed_;
  std::map<std::string, std::set<std::string>> values_;  // processes can disagree
  SoftwareFingerprint result_;
};

}  // namespace

SoftwareFingerprint fingerprint_of(const LoadedFiles& loaded, int64_t started_ns) {
  return Survey(loaded, started_ns).result();
}

}  // namespace traindiff::launch
