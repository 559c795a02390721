#include "baselines/saved_summary.hpp"

#include <algorithm>

#include "compare/files/file_comparison.hpp"
#include "formats/hash_list.hpp"
#include "formats/values/any_file.hpp"

namespace traindiff::baselines {
namespace {

// Past this, the values of one standing share a digest, which keeps a baseline small.
constexpr size_t kMostNamedValues = 12;

std::vector<formats::PlainValue> few_values(const std::vector<formats::PlainValue>& values) {
  std::vector<formats::PlainValue> kept;
  for (const auto& [standing, name] : {std::pair(formats::Standing::kResult, "(values)"),
                                       {formats::Standing::kSetting, "(settings)"},
                                       {formats::Standing::kDoubtful, "(doubtful values)"}}) {
    std::vector<formats::PlainValue> alike;
    for (const formats::PlainValue& value : values) {
      if (value.standing == standing) alike.push_back({value.name, "", standing, value.essence});
    }
    if (alike.size() > kMostNamedValues) alike = {formats::folded(alike, name)};
    kept.insert(kept.end(), alike.begin(), alike.end());
  }
  return kept;
}

}  // namespace

std::vector<workspace::SavedFile> saved_summary(const Recording& run,
                                                const std::set<std::string>& durations) {
  std::vector<workspace::SavedFile> files;
  for (workspace::SavedFile& file : workspace::saved_files_of(run)) {
    if (file.role == formats::FileRole::kLog || file.is_cached) continue;
    formats::Checkpoint& content = file.content;
    std::erase_if(content.values, [&](const formats::PlainValue& value) {
      return durations.contains(compare::duration_key(file, value.name));
    });
    std::vector<formats::PlainValue> values = few_values(content.values);
    if (!content.tensors.empty()) {
      values.push_back({"(tensors)", "", formats::Standing::kResult,
                        formats::digest_of_whole(
                            formats::HashedCheckpoint{"", content.tensors, content.attributes})});
    }
    for (formats::PlainValue& value : values)
      value.text = "digest " + value.essence.hex().substr(0, 12);
    files.push_back({.name = file.key,
                     .key = file.key,
                     .role = file.role,
                     .is_checkpoint = file.is_checkpoint,
                     .is_link = file.is_link,
                     .size = file.size,
                     .content = {.values = std::move(values)}});
  }
  // Threads write in any order, and a baseline should not change with it.
  std::stable_sort(files.begin(), files.end(),
                   [](const workspace::SavedFile& left, const workspace::SavedFile& right) {
                     return left.key < right.key;
                   });
  return files;
}

}  // namespace traindiff::baselines
