#include "formats/series.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <future>

#include "base/text.hpp"
#include "formats/file_formats.hpp"
#include "formats/hash_list.hpp"
#include "formats/hub_cache.hpp"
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

// What the weights of a model folder, a .nemo file and a zip of stable-baselines3 are called.
constexpr std::array<std::string_view, 4> kRolesOfWeights = {"model", "model_weights", "weights",
                                                             "policy"};

Checkpoint other_file(const Tree& tree, const fs::path& path, const std::string& name) {
  const Tree::Entry entry = tree.entry(path);
  const SourcePtr content = entry.is_link && entry.kind == Tree::Kind::kMissing
                                ? memory_source(tree.link_text(path))
                                : tree.open(path);
  if (role_of_file(name) == FileRole::kLog)
    return {.label = name, .values = {value_of_bytes(content, Standing::kBookkeeping)}};
  return {.label = name, .values = values_of_file({content, name, tree.nesting()}, {})};
}

Series series_of_folder(const TreePtr& tree, fs::path folder, const std::string& label) {
  Series series{label};
  if (const std::optional<Snapshots> snapshots = snapshots_of_cache(*tree, folder)) {
    folder = snapshots->current;
    if (!snapshots->others.empty()) {
      series.skipped.push_back(
          fmt::format("the other revisions in {}: {}", label, listed(snapshots->others)));
    }
  }
  const Survey survey = survey_folder(folder, tree);
  for (const FoundCheckpoint& found : survey.checkpoints) {
    series.entries.push_back(
        {found.path == folder ? "" : found.path.lexically_relative(folder).string(),
         [found] { return found.open(); }});
  }
  std::vector<std::string> names;
  bool has_result = false;
  for (const fs::path& file : survey.other_files) {
    const std::string name = names.emplace_back(file.lexically_relative(folder));
    const FileRole role = role_of_file(name);
    has_result |= role != FileRole::kLog && role != FileRole::kSettings;
    series.others.push_back({name, [tree, file, name] { return other_file(*tree, file, name); }});
  }
  if (!survey.unentered.empty())
    series.skipped.push_back("folders that were not entered: " + listed(survey.unentered));
  if (series.entries.empty() && !has_result) {
    throw Error(fmt::format("there is no checkpoint with a tensor in {}: it {}", series.label,
                            names.empty() ? "is empty" : "holds only " + listed(names)));
  }
  return series;
}

Series series_of_archive(const Archive& archive, const std::string& label) {
  Series series = series_of_folder(archive.tree, archive.top(), label);
  series.is_archive = true;
  return series;
}

Series series_of_file(const fs::path& path) {
  // A pipe can be opened only once.
  NamedFile file{open_source(path), path};
  std::optional<Archive> archive;
  try {
    file = uncompressed(file);
    archive = as_archive(file);
  } catch (const Error& error) {
    throw_unreadable(path, error);
  }
  if (archive) return series_of_archive(*archive, path);
  if (is_hash_list(*file.content)) return parse_hash_list(*file.content, path.string());
  const auto opener = [path, content = file.content](const fs::path& part) {
    return part.lexically_normal() == path.lexically_normal() ? content : disk()->open(part);
  };
  Series series{path, {{"", [path, opener] { return read_checkpoint(path, disk(), opener); }}}};
  if (const std::optional<std::string> pattern = shard_pattern(path.filename()))
    series.skipped.push_back(
        fmt::format("any other shard of {}; give the folder for all", *pattern));
  return series;
}

const Series::Entry* entry_in_role(const Series& series, std::string_view role) {
  const Series::Entry* best = nullptr;
  for (const Series::Entry& entry : series.entries) {
    if (role_of(entry.name) != role) continue;
    if (best == nullptr || format_rank(entry.name) < format_rank(best->name)) best = &entry;
  }
  return best;
}

}  // namespace

Series open_series(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return series_of_folder(disk(), path, path);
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
  return series_of_file(path);
}

std::vector<Series> open_each(const std::vector<fs::path>& paths,
                              const std::function<void()>& meanwhile) {
  std::vector<std::future<Series>> opening;
  opening.reserve(paths.size());
  for (const fs::path& path : paths)
    opening.push_back(std::async(std::launch::async | std::launch::deferred, open_series, path));
  std::vector<Series> opened;
  for (std::future<Series>& each : opening) {
    while (each.wait_for(std::chrono::milliseconds(100)) == std::future_status::timeout)
      meanwhile();
    opened.push_back(each.get());
  }
  return opened;
}

void remove_common_folders(Series& series) {
  std::vector<std::string*> names;
  for (auto* entries : {&series.entries, &series.others}) {
    for (Series::Entry& entry : *entries) names.push_back(&entry.name);
  }
  while (!names.empty()) {
    const std::string folder = names.front()->substr(0, names.front()->find('/') + 1);
    const auto lies_in_it = [&](const std::string* name) { return name->starts_with(folder); };
    if (folder.empty() || !std::all_of(names.begin(), names.end(), lies_in_it)) return;
    for (std::string* name : names) name->erase(0, folder.size());
  }
}

const Series::Entry& principal_entry(const Series& series) {
  if (series.entries.empty())
    throw Error("there is no checkpoint with a tensor in " + series.label);
  if (series.entries.size() == 1) return series.entries.front();
  std::vector<std::string> names;
  for (const Series::Entry& entry : series.entries) {
    if (entry.name.empty()) return entry;
    names.push_back(entry.name);
  }
  for (const std::string_view role : kRolesOfWeights) {
    if (const Series::Entry* entry = entry_in_role(series, role)) return *entry;
  }
  throw Error(fmt::format("{} holds {} ({}); name one of them, or give two folders", series.label,
                          counted(names.size(), "checkpoint"), listed(names)));
}

Checkpoint open_checkpoint(const fs::path& path) {
  return principal_entry(open_series(path)).open();
}

}  // namespace traindiff::formats
