#include "packages/distribution.hpp"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <unordered_map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launch/provenance/installed_packages.hpp"
#include "packages/version.hpp"

namespace traindiff::packages {
namespace {

constexpr size_t kShared = SIZE_MAX;

std::vector<std::string> lines_of(const fs::path& path) {
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);)
    lines.push_back(line.substr(0, line.find('\r')));
  return lines;
}

std::vector<std::string> header_fields(const fs::path& path, std::string_view field) {
  std::vector<std::string> values;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line) && !line.empty() && line != "\r";) {
    if (line.starts_with(field)) values.emplace_back(trimmed(line.substr(field.size())));
  }
  return values;
}

bool mentions(const fs::path& file, const std::vector<std::string>& texts) {
  const std::string content = joined(lines_of(file), "\n");
  return std::any_of(texts.begin(), texts.end(), [&](const std::string& text) {
    return content.find(text) != std::string::npos;
  });
}

void read_origin(Distribution& package) {
  try {
    const auto source = nlohmann::json::parse(std::ifstream(package.metadata / "direct_url.json"));
    const auto url = source.at("url").get<std::string>();
    if (source.contains("dir_info")) {
      package.origin = url;
      package.is_editable = source["dir_info"].value("editable", false);
    } else if (source.contains("vcs_info")) {
      package.origin = source["vcs_info"].value("vcs", "git") + "+" + url + "@" +
                       source["vcs_info"].value("commit_id", "");
    }
  } catch (const nlohmann::json::exception&) {
    return;  // A package from an index has no such file.
  }
}

Distribution describe(const fs::path& metadata, const Python& python) {
  const launch::InstalledPackage installed(metadata);
  Distribution package{
      .name = installed.name(), .version = installed.version(), .cache_tag = python.cache_tag};
  for (const std::string& tag : header_fields(metadata / "WHEEL", "Tag:")) {
    package.is_pure |= tag.ends_with("-none-any");
    if (tag.find("-abi3-") != std::string::npos ||
        (tag.starts_with("py") && tag.find("-none-") != std::string::npos))
      package.cache_tag.clear();
  }
  package.metadata = metadata;
  // conda's packages name the folder in which they were once built.
  if (!installed.is_of_conda()) read_origin(package);
  for (const std::string& text : header_fields(metadata / "METADATA", "Requires-Dist:")) {
    if (std::optional<Requirement> need = Requirement::parse(text))
      package.needs.push_back(std::move(*need));
  }
  return package;
}

// Relative to the folder of packages. Bytecode goes with its source, so it is left out.
std::vector<std::string> paths_of(const fs::path& metadata) {
  std::vector<std::string> paths = {metadata.filename()};
  for (const std::string& row : lines_of(metadata / "RECORD")) {
    std::string path = row.substr(0, row.rfind(',', row.rfind(',') - 1));
    if (path.starts_with('"')) path = replaced(path.substr(1, path.size() - 2), {{"\"\"", "\""}});
    if (path.starts_with("./")) path.erase(0, 2);
    if (!path.empty() && path.find("__pycache__/") == std::string::npos)
      paths.push_back(std::move(path));
  }
  if (paths.size() > 1) return paths;
  for (const std::string& module : lines_of(metadata / "top_level.txt")) {
    if (!module.empty()) paths.insert(paths.end(), {module, module + ".py"});
  }
  return paths;
}

// The packages of one folder, and whose each path in it is.
class Site {
 public:
  Site(fs::path folder, const Python& python) : folder_(std::move(folder)) {
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator(folder_, ignored))
      names_.insert(entry.path().filename());
    for (const std::string& name : names_) {
      if (!name.ends_with(".dist-info") && !name.ends_with(".egg-info")) continue;
      packages_.push_back(describe(folder_ / name, python));
      for (const std::string& path : paths_.emplace_back(paths_of(folder_ / name))) claim(path);
    }
  }

  std::vector<Distribution> packages() && {
    for (size_t i = 0; i < packages_.size(); ++i) {
      std::set<std::string_view> own;
      for (const std::string& path : paths_[i]) own.insert(widest_own(path));
      for (const std::string_view path : own) add_entry(packages_[i], path);
    }
    return std::move(packages_);
  }

  // A .pth file that names one of `folders` would bring back what a selection leaves out.
  void add_stray_files(Distribution& stray, const std::vector<fs::path>& folders) const {
    for (const std::string& name : names_) {
      if (owners_.contains(name) || name == "__pycache__" || name == "README.txt" ||
          name.starts_with("_virtualenv.") ||
          (name.ends_with(".pth") && mentions(folder_ / name, {folders.begin(), folders.end()})))
        continue;
      add_entry(stray, name);
    }
  }

 private:
  void claim(const std::string& path) {
    for (size_t end = 0; end != std::string::npos;) {
      end = path.find('/', end + 1);
      size_t& owner = owners_.try_emplace(path.substr(0, end), paths_.size()).first->second;
      if (owner != paths_.size()) owner = kShared;
    }
  }

  // With a whole folder come the files that were added to it after the install.
  std::string_view widest_own(const std::string& path) const {
    size_t end = path.starts_with("../") ? std::string::npos : path.find('/');
    while (end != std::string::npos && owners_.at(path.substr(0, end)) == kShared)
      end = path.find('/', end + 1);
    return std::string_view(path).substr(0, end);
  }

  void add_entry(Distribution& package, std::string_view path) const {
    constexpr std::string_view kToPrefix = "../../../";
    const bool is_in_site = !path.starts_with(kToPrefix);
    const fs::path place =
        fs::path(is_in_site ? path : path.substr(kToPrefix.size())).lexically_normal();
    std::error_code ignored;
    if (place.is_relative() && *place.begin() != ".." && place != "." &&
        fs::exists(folder_ / path, ignored))
      package.entries.push_back({folder_ / path, place, is_in_site});
  }

  fs::path folder_;
  std::set<std::string> names_;
  std::vector<Distribution> packages_;
  std::vector<std::vector<std::string>> paths_;  // of each package
  std::unordered_map<std::string, size_t> owners_;
};

}  // namespace

std::vector<Distribution> distributions_in(const std::vector<fs::path>& folders,
                                           const Python& python) {
  std::vector<Distribution> packages;
  std::set<std::string> names;
  Distribution stray{.name = Distribution::kStrayFiles};
  for (const fs::path& folder : folders) {
    Site site(folder, python);
    site.add_stray_files(stray, folders);
    for (Distribution& package : std::move(site).packages()) {
      if (names.insert(package.name).second) packages.push_back(std::move(package));
    }
  }
  if (!stray.entries.empty()) packages.push_back(std::move(stray));
  return packages;
}

const Distribution* Selection::find(const std::string& name) const {
  const auto found = packages.find(name);
  return found == packages.end() ? nullptr : found->second;
}

void Selection::put(const std::string& name, const Distribution* package) {
  packages.erase(name);
  if (package != nullptr) packages.emplace(name, package);
}

std::vector<const Requirement*> needs_of(const Distribution& package, const Python& python) {
  std::vector<const Requirement*> needs;
  for (const Requirement& need : package.needs) {
    try {
      if (marker_holds(need.marker, python.markers)) needs.push_back(&need);
    } catch (const Error&) {
      continue;  // Old releases have markers that no installer reads any more.
    }
  }
  return needs;
}

bool meets(const Distribution* package, const Requirement& need) {
  return package != nullptr && satisfies(package->version, need.specifier);
}

std::vector<Conflict> conflicts_in(const Selection& selection) {
  std::vector<Conflict> conflicts;
  for (const auto& [name, package] : selection.packages) {
    for (const Requirement* need : needs_of(*package, *selection.python)) {
      if (!meets(selection.find(need->name), *need)) conflicts.push_back({package, need});
    }
  }
  return conflicts;
}

}  // namespace traindiff::packages
