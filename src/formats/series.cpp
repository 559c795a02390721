#include "formats/series.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "formats/hash_list.hpp"
#include "formats/naming.hpp"
#include "formats/reading.hpp"
#include "formats/shards.hpp"
#include "formats/survey.hpp"
#include "formats/tensorflow/bundle.hpp"
#include "formats/values/any_file.hpp"
#include "formats/values/vocabulary.hpp"
#include "tensor/file.hpp"

namespace traindiff::formats {
namespace {

Checkpoint other_file(const fs::path& path, const std::string& name) {
  std::error_code ignored;
  const SourcePtr content = fs::is_symlink(path) && !fs::exists(path, ignored)
                                ? memory_source(fs::read_symlink(path))
                                : open_source(path);
  if (role_of_file(name) == FileRole::kLog)
    return {.label = name, .values = {value_of_bytes(content, Standing::kBookkeeping)}};
  return {.label = name, .values = values_of_file(content, name, {})};
}

Series series_of_folder(const fs::path& folder) {
  const Survey survey = survey_folder(folder);
  Series series{folder.string()};
  for (const FoundCheckpoint& found : survey.checkpoints) {
    series.entries.push_back(
        {found.path == folder ? "" : found.path.lexically_relative(folder).string(),
         [path = found.path] { return formats::read_checkpoint(path); }});
  }
  std::vector<std::string> names;
  bool has_result = false;
  for (const fs::path& file : survey.other_files) {
    const std::string name = names.emplace_back(file.lexically_relative(folder));
    const FileRole role = role_of_file(name);
    has_result |= role != FileRole::kLog && role != FileRole::kSettings;
    series.others.push_back({name, [file, name] { return other_file(file, name); }});
  }
  if (!survey.unentered.empty())
    series.skipped.push_back("folders that were not entered: " + listed(survey.unentered));
  if (series.entries.empty() && !has_result) {
    throw Error(fmt::format("there is no checkpoint with a tensor in {}: it {}", series.label,
                            names.empty() ? "is empty" : "holds only " + listed(names)));
  }
  return series;
}

}  // namespace

Series open_series(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return series_of_folder(path);
  if (const std::optional<fs::path> index = formats::bundle_index_of(path))
    return open_series(*index);
  if (!fs::exists(path, ignored)) {
    // TensorFlow names a checkpoint by the prefix that its files share.
    if (const fs::path index = path.string() + ".index"; fs::exists(index, ignored)) {
      return open_series(index);
    }
    if (formats::shard_pattern(path.filename()) == path.filename()) {
      return {path.string(), {{"", [path] { return formats::read_checkpoint(path); }}}};
    }
  }
  // A pipe can be opened only once.
  const SourcePtr content = open_source(path);
  if (is_hash_list(*content)) return parse_hash_list(*content, path.string());
  const auto opener = [path, content](const fs::path& part) {
    return part.lexically_normal() == path.lexically_normal() ? content
                                                              : formats::open_existing(part);
  };
  Series series{path.string(),
                {{"", [path, opener] { return formats::read_checkpoint(path, opener); }}}};
  if (const std::optional<std::string> pattern = formats::shard_pattern(path.filename()))
    series.skipped.push_back(
        fmt::format("any other shard of {}; give the folder for all", *pattern));
  return series;
}

const Series::Entry& principal_entry(const Series& series) {
  if (series.entries.empty())
    throw Error("there is no checkpoint with a tensor in " + series.label);
  if (series.entries.size() == 1) return series.entries.front();
  const Series::Entry* best = nullptr;
  std::vector<std::string> names;
  for (const Series::Entry& entry : series.entries) {
    if (entry.name.empty()) return entry;
    names.push_back(entry.name);
    if (role_of(entry.name) != "model") continue;
    if (best == nullptr || format_rank(entry.name) < format_rank(best->name)) best = &entry;
  }
  if (best != nullptr) return *best;
  throw Error(fmt::format("{} holds {} ({}); name one of them, or give two folders", series.label,
                          counted(names.size(), "checkpoint"), listed(names)));
}

Checkpoint open_checkpoint(const fs::path& path) {
  return principal_entry(open_series(path)).open();
}

}  // namespace traindiff::formats
