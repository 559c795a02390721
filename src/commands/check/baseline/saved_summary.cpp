#include "commands/check/baseline/saved_summary.hpp"

#include <algorithm>

#include "compare/files/file_comparison.hpp"
#include "formats/hash_list.hpp"
#include "formats/values/any_file.hpp"

namespace traindiff {
namespace {

// Past this, the values of one standing share a digest, which keeps a baseline small.
constexpr size_t kMostNamedValues = 12;

std::vector<PlainValue> few_values(const std::vector<PlainValue>& values) {
  std::vector<PlainValue> kept;
  for (const auto& [standing, name] : {std::pair(Standing::kResult, "(values)"),
                                       {Standing::kSetting, "(settings)"},
                                       {Standing::kDoubtful, "(doubtful values)"}}) {
    std::vector<PlainValue> alike;
    for (const PlainValue& value : values) {
      if (value.standing == standing) alike.push_back({value.name, "", standing, value.essence});
    }
    if (alike.size() > kMostNamedValues) alike = {folded(alike, name)};
    kept.insert(kept.end(), alike.begin(), alike.end());
  }
  return kept;
}

}  // namespace

std::vector<SavedFile> saved_summary(const Recording& run, const std::set<std::string>& durations) {
  std::vector<SavedFile> files;
  for (SavedFile& file : saved_files_of(run)) {
    if (file.role == FileRole::kLog || file.is_cached) continue;
    Checkpoint& content = file.content;
    std::erase_if(content.values, [&](const PlainValue& value) {
      return durations.contains(duration_key(file, value.name));
    });
    std::vector<PlainValue> values = few_values(content.values);
    if (!content.tensors.empty()) {
      values.push_back(
          {"(tensors)", "", Standing::kResult,
           digest_of_whole(HashedCheckpoint{"", content.tensors, content.attributes})});
    }
    for (PlainValue& value : values) value.text = "digest " + value.essence.hex().substr(0, 12);
    files.push_back({.name = file.key,
                     .key = file.key,
                     .role = file.role,
                     .is_checkpoint = file.is_checkpoint,
                     .is_link = file.is_link,
                     .size = file.size,
                     .content = {.values = std::move(values)}});
  }
  // Threads write in any order, and a baseline should not change with it.
  std::stable_sort(files.begin(), files.end(), [](const SavedFile& left, const SavedFile& right) {
    return left.key < right.key;
  });
  return files;
}

}  // namespace traindiff
