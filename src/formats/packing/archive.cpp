#include "formats/packing/archive.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "formats/naming.hpp"
#include "formats/support/scratch.hpp"
#include "formats/survey.hpp"

namespace traindiff::formats {
namespace {

// Bytes that the archive holds as they are, and once, cost nothing.
void count_growth(const std::vector<Member>& members, uint64_t stored, const Nesting& nesting) {
  for (const Member& member : members) {
    if (!member.content) continue;
    const uint64_t free =
        member.content->sequential() ? 0 : std::min(member.content->size(), stored);
    nesting.count_unpacked(member.content->size() - free);
    stored -= free;
  }
}

}  // namespace

fs::path Archive::top() const {
  for (fs::path folder = root;;) {
    std::vector<Tree::Entry> entries = tree->list(folder);
    std::erase_if(entries, [](const Tree::Entry& each) { return is_litter(each.path); });
    if (entries.size() != 1 || entries[0].kind != Tree::Kind::kFolder || entries[0].is_link)
      return folder;
    folder = entries[0].path;
  }
}

Archive archive_of(const NamedFile& file, std::vector<Member> members) {
  const Nesting nesting = file.nesting.within_packing(file.content->size());
  count_growth(members, file.content->size(), nesting);
  Scratch scratch;
  std::vector<std::pair<Member*, uint64_t>> places;
  for (Member& member : members) {
    if (!member.content || !member.content->sequential()) continue;
    places.emplace_back(&member, scratch.size());
    try {
      scratch.append(*member.content);
    } catch (const Error& error) {
      throw Error(fmt::format("member '{}': {}", member.name, error.what()));
    }
  }
  const SourcePtr unpacked = std::move(scratch).finish();
  for (const auto& [member, offset] : places)
    member->content = slice(unpacked, offset, member->content->size());
  return {std::make_shared<MemberTree>(file.name, std::move(members), nesting), file.name};
}

std::vector<Member> members_of_zip(const ZipArchive& zip) {
  constexpr uint64_t kLongestLink = 4096;
  std::vector<Member> members;
  for (const ZipArchive::Member& each : zip.members()) {
    Member member{std::string(each.name)};
    // PowerShell writes the separator of Windows.
    std::replace(member.name.begin(), member.name.end(), '\\', '/');
    if (member.name.ends_with('/') && each.size == 0) continue;
    if (each.is_link) {
      member.link = read_start(*zip.open(each), kLongestLink);
    } else {
      member.content = zip.open(each);
    }
    members.push_back(std::move(member));
  }
  return members;
}

void read_archive(const Archive& archive, CheckpointBuilder& builder) {
  const Tree& tree = *archive.tree;
  fs::path top = archive.top();
  std::vector<std::pair<fs::path, Checkpoint>> checkpoints;
  std::set<fs::path> claimed;
  for (const FoundCheckpoint& found : survey_folder(top, archive.tree).checkpoints) {
    try {
      checkpoints.emplace_back(found.path, found.open());
      for (const fs::path& file : found.files) claimed.insert(file.lexically_normal());
    } catch (const Error&) {
      // Its files are compared as any others are.
    }
  }
  if (checkpoints.empty()) top = archive.root;
  builder.set_format(checkpoints.size() == 1 ? checkpoints[0].second.format : kArchiveFormat);
  builder.set_packed();
  for (const auto& [path, inner] : checkpoints) {
    const bool is_sole = checkpoints.size() == 1 || path == top;
    builder.add_all(is_sole ? Name() : Name(path.lexically_relative(top)), inner);
  }
  for (const Tree::Entry& file : tree.files_below(top)) {
    if (claimed.contains(file.path.lexically_normal()) || is_litter(file.path)) continue;
    builder.add_member(
        {file.is_link ? memory_source(tree.link_text(file.path)) : tree.open(file.path),
         file.path.lexically_relative(top), tree.nesting()});
  }
}

}  // namespace traindiff::formats
