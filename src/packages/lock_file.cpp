#include <fmt/core.h>
#include <utf8.h>

// toml++ asserts things that a damaged file disproves, and under NDEBUG has Clang assume them.
// Without either, it goes on to refuse the file.
#pragma push_macro("NDEBUG")
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)
#include <toml++/toml.h>
#pragma pop_macro("NDEBUG")

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launch/provenance/installed_packages.hpp"
#include "packages/package_list.hpp"
#include "packages/version.hpp"

namespace traindiff::packages {
namespace {

using Node = toml::node_view<const toml::node>;

// toml++ 3.3 runs into undefined code on some letters beyond ASCII, but not on their escapes.
std::string in_ascii(const std::string& text) {
  std::string escaped;
  for (const uint32_t letter : utf8::utf8to32(utf8::replace_invalid(text)))
    escaped += letter < 0x80 ? std::string(1, static_cast<char>(letter))
                             : fmt::format("\\U{:08X}", letter);
  return escaped;
}

// Each dot in a key is a level of toml++'s recursion.
void refuse_deep_keys(const std::string& text) {
  constexpr int kMostDots = 5000;
  int dots = 0;
  for (const char letter : text) {
    dots = letter == '\n' ? 0 : dots + (letter == '.' ? 1 : 0);
    if (dots > kMostDots)
      throw Error("a line has more than 5,000 dots; export a requirements file instead");
  }
}

std::string text_of(Node node) { return node.value_or(std::string()); }

std::vector<Node> items_of(Node node) {
  std::vector<Node> items;
  if (const toml::array* array = node.as_array()) {
    for (const toml::node& item : *array) items.emplace_back(item);
  }
  return items;
}

std::string name_of(Node package) { return launch::package_name(text_of(package["name"])); }

class LockReader {
 public:
  LockReader(const fs::path& file, const toml::table& root, const Selection& present)
      : folder_(fs::absolute(file).parent_path()), root_(root), present_(present) {}

  PackageList read() && {
    if (root_["lock-version"]) {
      read_pylock();
    } else if (root_["metadata"]["content-hash"] || root_["metadata"]["lock-version"]) {
      read_poetry();
    } else if (root_["version"].value_or(0) == 1) {
      read_uv();
    } else {
      throw Error(
          "it is not a lock file of uv (version 1), Poetry or PEP 751; export a requirements file "
          "from it");
    }
    PackageList list{.is_complete = true, .sources_by_package = std::move(sources_)};
    for (auto& [name, pin] : pins_) list.requirements.push_back(std::move(pin));
    return list;
  }

 private:
  bool holds(Node marker) const { return marker_holds(text_of(marker), present_.python->markers); }
  bool is_present(Node package) const { return present_.find(name_of(package)) != nullptr; }

  std::string located(const std::string& place) const {
    return place.empty() || place.find("://") != std::string::npos
               ? place
               : (folder_ / place).lexically_normal().string();
  }

  void pin(Node package, const std::string& index, const std::string& url) {
    const std::string name = name_of(package);
    const std::string version = text_of(package["version"]);
    if (!Requirement::parse(name) || (url.empty() && !Version::parse(version)))
      throw Error(fmt::format("the package at line {} has no name or no version",
                              package.node()->source().begin.line));
    pins_[name] = {
        .name = name, .specifier = url.empty() ? "==" + version : "", .url = located(url)};
    // The public index is left to the user's own settings, which may name a mirror.
    if (index.empty() || index.starts_with("https://pypi.org/")) return;
    const bool is_folder = index.find("://") == std::string::npos || index.starts_with("file://");
    if (is_folder) sources_[name].add_option("find-links", index, folder_);
    if (!is_folder) sources_[name].index = index;
  }

  void read_pylock() {
    if (!text_of(root_["lock-version"]).starts_with("1."))
      throw Error("its lock-version is not 1; export a requirements file from it");
    Settings markers = present_.python->markers;
    for (const Node group : items_of(root_["default-groups"]))
      markers["dependency_groups"] += text_of(group) + " ";
    for (const Node package : items_of(root_["packages"])) {
      const std::string marker = text_of(package["marker"]);
      const bool is_optional = marker.find("extras") != std::string::npos ||
                               marker.find("dependency_groups") != std::string::npos;
      if (package["directory"] ||
          !(marker_holds(marker, markers) || (is_optional && is_present(package))))
        continue;
      const Node vcs = package["vcs"];
      const Node archive = package["archive"];
      pin(package, text_of(package["index"]),
          vcs ? fmt::format("{}+{}@{}", text_of(vcs["type"]), text_of(vcs["url"]),
                            text_of(vcs["commit-id"]))
              : text_of(archive["url"] ? archive["url"] : archive["path"]));
      for (const Node wheel : items_of(package["wheels"])) {
        const std::string place = text_of(wheel["path"] ? wheel["path"] : wheel["url"]);
        if (wheel["path"] || place.starts_with("file://"))
          sources_[name_of(package)].add_option(
              "find-links", place.substr(0, place.rfind('/') + 1) + ".", folder_);
      }
    }
  }

  void read_poetry() {
    for (const Node package : items_of(root_["package"])) {
      const Node source = package["source"];
      const std::string type = text_of(source["type"]);
      const std::string url = text_of(source["url"]);
      const Node marker =
          package["markers"].is_table() ? package["markers"]["main"] : package["markers"];
      const bool is_optional = package["optional"].value_or(false);
      if (type == "directory" || (is_optional ? !is_present(package) : !holds(marker))) continue;
      pin(package, type == "legacy" ? url : "",
          type == "git" ? fmt::format("git+{}@{}", url, text_of(source["resolved_reference"]))
          : type == "url" || type == "file" ? url
                                            : "");
    }
  }

  // Markers stand on the dependencies, so it is walked from the project's own packages.
  void read_uv() {
    std::vector<Node> wanted;
    const std::vector<Node> packages = items_of(root_["package"]);
    for (const Node package : packages) {
      if (is_own(package)) add_roots(package, wanted);
    }
    for (const Node each : items_of(root_["manifest"]["requirements"])) wanted.push_back(each);
    std::set<std::pair<const toml::node*, std::string>> visited;
    while (!wanted.empty()) {
      const Node need = wanted.back();
      wanted.pop_back();
      const auto package = std::find_if(packages.begin(), packages.end(), [&](Node each) {
        return name_of(each) == name_of(need) &&
               (!need["version"] || text_of(need["version"]) == text_of(each["version"]));
      });
      if (package == packages.end())
        throw Error(name_of(need) + " is needed but not listed; the file may be truncated");
      if (!holds(need["marker"])) continue;
      if (!is_own(*package)) pin_from_uv(*package);
      std::vector<std::string> extras = {""};
      for (const Node extra : items_of(need["extra"])) extras.push_back(text_of(extra));
      for (const std::string& extra : extras) {
        if (!visited.emplace(package->node(), extra).second) continue;
        const Node needs =
            extra.empty() ? (*package)["dependencies"] : (*package)["optional-dependencies"][extra];
        for (const Node each : items_of(needs)) wanted.push_back(each);
      }
    }
  }

  static bool is_own(Node package) {
    const Node source = package["source"];
    return source["virtual"] || source["editable"] || source["directory"];
  }

  void add_roots(Node package, std::vector<Node>& wanted) const {
    wanted.push_back(package);
    for (const char* kind : {"optional-dependencies", "dev-dependencies"}) {
      if (!package[kind].is_table()) continue;
      for (const auto& [group, needs] : *package[kind].as_table()) {
        for (const Node need : items_of(Node(needs))) {
          if (group == "dev" || is_present(need)) wanted.push_back(need);
        }
      }
    }
  }

  void pin_from_uv(Node package) {
    const Node source = package["source"];
    const std::string git = text_of(source["git"]);
    pin(package, text_of(source["registry"]),
        git.empty() ? text_of(source["url"] ? source["url"] : source["path"])
                    : fmt::format("git+{}@{}", git.substr(0, git.find_first_of("?#")),
                                  git.substr(git.rfind('#') + 1)));
  }

  fs::path folder_;
  const toml::table& root_;
  const Selection& present_;
  std::map<std::string, Requirement> pins_;
  std::map<std::string, Sources> sources_;
};

}  // namespace

bool is_lock_text(const std::string& text) {
  const std::vector<std::string> lines = split(text, '\n');
  return std::any_of(lines.begin(), lines.end(), [](const std::string& line) {
    return trimmed(line).starts_with("[[package") || line.starts_with("lock-version");
  });
}

PackageList read_lock(const ListFile& list, const Selection& present) {
  const fs::path& file = list.path;
  try {
    const std::string text = in_ascii(with_plain_spaces(normalised_text(list.bytes)));
    refuse_deep_keys(text);
    const toml::table root = toml::parse(text);
    return LockReader(file, root, present).read();
  } catch (const toml::parse_error& error) {
    throw Error(fmt::format("{}, line {}: not valid TOML: {}", file.string(),
                            error.source().begin.line, error.description()));
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", file.string(), error.what()));
  }
}

}  // namespace traindiff::packages
