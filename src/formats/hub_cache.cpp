#include "formats/hub_cache.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/naming.hpp"

namespace traindiff::formats {
namespace {

constexpr const char* kSnapshots = "snapshots";

bool is_revision(const std::string& name) {
  constexpr size_t kDigitsOfCommit = 40;
  return name.size() == kDigitsOfCommit &&
         name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::vector<std::string> names_in(const Tree& tree, const fs::path& folder) {
  std::vector<std::string> names;
  for (const Tree::Entry& entry : tree.list(folder)) {
    if (!is_litter(entry.path)) names.push_back(entry.path.filename());
  }
  return names;
}

// A training's own folder may have "snapshots" too, and nothing in it may be left out.
std::vector<std::string> revisions_in(const Tree& tree, const fs::path& folder) {
  if (!tree.has_folder(folder / kSnapshots)) return {};
  for (const std::string& name : names_in(tree, folder)) {
    if (name != kSnapshots && name != "blobs" && name != "refs" && name != "trees" &&
        name != ".no_exist")
      return {};
  }
  std::vector<std::string> revisions = names_in(tree, folder / kSnapshots);
  if (!std::all_of(revisions.begin(), revisions.end(), is_revision)) revisions.clear();
  return revisions;
}

}  // namespace

std::optional<Snapshots> snapshots_of_cache(const Tree& tree, const fs::path& folder) {
  std::vector<std::string> revisions = revisions_in(tree, folder);
  if (revisions.empty()) return std::nullopt;
  const fs::path main = folder / "refs" / "main";
  std::string current = revisions.front();
  if (revisions.size() > 1)
    current = tree.has_file(main) ? trimmed(read_start(*tree.open(main), 100)) : "";
  if (std::erase(revisions, current) == 0) {
    throw Error(fmt::format("{} holds {}, and refs/main names none of them; give one, such as {}",
                            folder.string(), counted(revisions.size(), "revision"),
                            (folder / kSnapshots / revisions.front()).string()));
  }
  return Snapshots{folder / kSnapshots / current, revisions};
}

std::set<fs::path> blobs_of_snapshots(const Tree& tree, const fs::path& folder) {
  std::set<fs::path> blobs;
  if (revisions_in(tree, folder).empty()) return blobs;
  const fs::path store = (folder / "blobs").lexically_normal();
  for (const Tree::Entry& file : tree.files_below(folder / kSnapshots)) {
    if (!file.is_link) continue;
    fs::path blob = (file.path.parent_path() / tree.link_text(file.path)).lexically_normal();
    if (blob.parent_path() == store) blobs.insert(std::move(blob));
  }
  return blobs;
}

}  // namespace traindiff::formats
