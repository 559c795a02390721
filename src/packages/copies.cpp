#include "packages/copies.hpp"

#include <algorithm>
#include <set>

#include "launch/provenance/installed_packages.hpp"

namespace traindiff::packages {
namespace {

void add_digests(const fs::path& source, const fs::path& place, Settings& digests) {
  std::error_code ignored;
  const fs::path ending = place.extension();
  const bool is_metadata =
      !place.has_parent_path() && (ending == ".dist-info" || ending == ".egg-info");
  if (is_metadata || place.filename() == "__pycache__" || ending == ".pyc" || ending == ".pth")
    return;
  if (fs::is_directory(fs::symlink_status(source, ignored))) {
    for (const auto& entry : fs::directory_iterator(source, ignored))
      add_digests(entry.path(), place / entry.path().filename(), digests);
  } else if (const auto stamp = launch::stamp_of(source);
             stamp && fs::is_regular_file(source, ignored)) {
    digests[place] = launch::sha256_of_file(source, *stamp);
  }
}

Settings digests_of(const Distribution& package) {
  Settings digests;
  for (const Distribution::Entry& entry : package.entries) {
    if (entry.is_in_site) add_digests(entry.source, entry.place, digests);
  }
  return digests;
}

}  // namespace

bool is_as_published(const Distribution& package) {
  const launch::InstalledPackage installed(package.metadata);
  if (!package.origin.empty() || !installed.binaries_are_as_recorded()) return false;
  const Settings digests = digests_of(package);
  return digests.size() == installed.files().size() &&
         std::all_of(digests.begin(), digests.end(), [&](const auto& file) {
           const auto recorded = installed.files().find(file.first);
           return recorded != installed.files().end() && recorded->second.sha256() == file.second;
         });
}

std::vector<std::string> files_that_differ(const Distribution& left, const Distribution& right) {
  const Settings first = digests_of(left);
  const Settings second = digests_of(right);
  std::vector<std::pair<std::string, std::string>> unmatched;
  std::set_symmetric_difference(first.begin(), first.end(), second.begin(), second.end(),
                                std::back_inserter(unmatched));
  std::set<std::string> names;
  for (const auto& [name, digest] : unmatched) names.insert(name);
  return {names.begin(), names.end()};
}

bool share_a_place(const Distribution& left, const Distribution& right) {
  return std::find_first_of(left.entries.begin(), left.entries.end(), right.entries.begin(),
                            right.entries.end(), [](const auto& one, const auto& other) {
                              return one.is_in_site && other.is_in_site && one.place == other.place;
                            }) != left.entries.end();
}

}  // namespace traindiff::packages
