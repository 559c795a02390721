#include "formats/survey.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "formats/file_formats.hpp"
#include "formats/folder_formats.hpp"
#include "formats/hub_cache.hpp"
#include "formats/naming.hpp"
#include "formats/packing/compressed.hpp"
#include "formats/reading.hpp"
#include "formats/shards.hpp"
#include "formats/support/limits.hpp"
#include "formats/support/scratch.hpp"
#include "formats/tensorflow/bundle.hpp"

namespace traindiff::formats {
namespace {

using Kind = Tree::Kind;

// Of unpacked copies. Past either, a checkpoint is unpacked again when its turn comes.
constexpr uint64_t kMostKeptBytes = uint64_t{2} << 30U;
constexpr size_t kMostKept = 64;

// Whether a file that cannot be read is a damaged checkpoint, and not just some other file.
bool is_meant_as_checkpoint(const Tree& tree, const fs::path& file) {
  if (is_named_like_checkpoint(file) || bundle_index_of(file)) return true;
  if (!tree.has(file)) return false;
  SourcePtr content = tree.open(file);
  if (is_compressed(*content)) content = memory_source(unpacked_start(content, kHeadBytes));
  const fs::path path = without_compression_suffix(file);
  // TensorFlow's starts with a zero, if anything is left of it.
  if (path.extension() == ".index" && step_in_name(path.filename()))
    return content->size() == 0 || read_start(*content, 1).front() == '\0';
  const FileFormat* format = format_of(*content);
  if (format == nullptr || is_compressed(*content)) return false;
  // Spreadsheets and wheels are zip files too.
  if (has_foreign_extension(path) && (format->name == "zip" || !format->has_magic)) return false;
  return format->has_magic || path.extension() == ".pkl" || path.extension() == ".pickle" ||
         path.extension() == ".joblib" || step_in_name(path.filename());
}

class Surveyor {
 public:
  Surveyor(fs::path root, TreePtr tree) : root_(std::move(root)), tree_(std::move(tree)) {}

  // Only these files are seen, with the folders that lead to them.
  Survey run(const std::vector<fs::path>& files) && {
    given_.emplace();
    for (fs::path path : files) {
      while (path.has_relative_path() && (*given_)[path.parent_path()].insert(path).second)
        path = path.parent_path();
    }
    return std::move(*this).run();
  }

  Survey run() && {
    walk(root_, 0, false);
    // A link such as "latest" to a folder that was seen already would only repeat it.
    while (!links_.empty()) {
      for (const fs::path& link : std::exchange(links_, {})) follow(link);
    }
    std::erase_if(files_, [&](const fs::path& file) {
      return !linked_blobs_.empty() && linked_blobs_.contains(file.lexically_normal());
    });
    // Files that name others come first, and claim them.
    std::stable_partition(files_.begin(), files_.end(), [](const fs::path& file) {
      const fs::path extension = without_compression_suffix(file).extension();
      return extension == ".json" || extension == ".index" || extension == ".onnx";
    });
    for (const fs::path& file : files_) {
      if (!claimed_.contains(file.lexically_normal())) examine(file);
    }
    disown_idle_indexes();
    for (const fs::path& file : files_) {
      if (!claimed_.contains(file.lexically_normal())) survey_.other_files.push_back(file);
    }
    if (given_) return std::move(survey_);
    std::sort(survey_.checkpoints.begin(), survey_.checkpoints.end(),
              [&](const FoundCheckpoint& left, const FoundCheckpoint& right) {
                return comes_before(left.path.lexically_relative(root_),
                                    right.path.lexically_relative(root_));
              });
    return std::move(survey_);
  }

 private:
  std::vector<Tree::Entry> entries_of(const fs::path& folder) {
    if (!given_) return tree_->list(folder);
    std::vector<Tree::Entry> entries;
    for (const fs::path& path : (*given_)[folder]) entries.push_back(tree_->entry(path));
    return entries;
  }

  // Asking means listing, and a run may have put one file into a folder of millions.
  bool may_be_checkpoint(const fs::path& folder) {
    if (!given_) return true;
    const std::set<fs::path>& paths = (*given_)[folder];
    return std::any_of(paths.begin(), paths.end(), [](const fs::path& path) {
      const std::string name = path.filename();
      return name.starts_with('.') || name.starts_with('_') || name == "checkpoint" ||
             name.ends_with(".ocdbt") || name == "zarr.json";
    });
  }

  void follow(const fs::path& link) {
    if (!visited_.contains(tree_->resolved(link))) return walk(link, 0, false);
    survey_.unentered.push_back(fmt::format("{} (a link to {})",
                                            link.lexically_relative(root_).string(),
                                            tree_->link_text(link).string()));
  }

  void walk(const fs::path& folder, size_t depth, bool is_owned) {
    check_nesting(depth);
    if (!visited_.insert(tree_->resolved(folder)).second) return;
    const size_t first_file = files_.size();
    const FolderFormat* format =
        is_owned || !may_be_checkpoint(folder) ? nullptr : folder_format_of(*tree_, folder);
    if (!given_) linked_blobs_.merge(blobs_of_snapshots(*tree_, folder));
    for (const Tree::Entry& entry : entries_of(folder)) {
      const std::string name = entry.path.filename();
      if (!given_ && name == ".cache")
        survey_.unentered.push_back(entry.path.lexically_relative(root_));
      if (!given_ && (name == ".git" || name == ".cache" || is_litter(name))) continue;
      if (entry.kind != Kind::kFolder) {
        if (entry.kind != Kind::kOther) files_.push_back(entry.path);
      } else if (entry.is_link) {
        links_.push_back(entry.path);
      } else {
        walk(entry.path, depth + 1,
             is_owned || (format != nullptr && format->owns(*tree_, folder, name)));
      }
    }
    if (format == nullptr) return;

    FoundCheckpoint found{folder, {}, tree_};
    std::copy_if(files_.begin() + static_cast<ptrdiff_t>(first_file), files_.end(),
                 std::back_inserter(found.files), [&](const fs::path& file) {
                   return format->owns(*tree_, folder, file.lexically_relative(folder));
                 });
    if (!given_ || !found.files.empty()) add(std::move(found));
  }

  void examine(const fs::path& file) {
    FoundCheckpoint found{file, {file}, tree_};
    if (const std::optional<fs::path> index = bundle_index_of(file)) {
      found.path = *index;
    } else if (const std::optional<std::string> pattern = shard_pattern(file.filename())) {
      found.path.replace_filename(*pattern);
    }
    if (!examined_.insert(found.path).second) return;
    std::set<fs::path> opened = {file};
    try {
      Checkpoint checkpoint = read_checkpoint(found.path, tree_, [&](const fs::path& part) {
        SourcePtr source = tree_->open(part);
        opened.insert(part);
        return source;
      });
      if (checkpoint.tensors.empty() && checkpoint.unreadable.empty()) return;
      if (is_worth_keeping(checkpoint))
        found.unpacked = std::make_shared<Checkpoint>(std::move(checkpoint));
    } catch (const Error&) {
      if (!is_meant_as_checkpoint(*tree_, file)) return;
      if (opened.size() == 1 && file.string().ends_with(".index.json")) idle_indexes_.insert(file);
    }
    found.files.assign(opened.begin(), opened.end());
    add(std::move(found));
  }

  bool is_worth_keeping(const Checkpoint& checkpoint) {
    if (checkpoint.unpacked_bytes < Scratch::kMostHeldBytes || kept_ == kMostKept ||
        (kept_ > 0 && kept_bytes_ + checkpoint.unpacked_bytes > kMostKeptBytes))
      return false;
    ++kept_;
    kept_bytes_ += checkpoint.unpacked_bytes;
    return true;
  }

  // A download of one format often brings the index of another, without its shards.
  void disown_idle_indexes() {
    std::set<std::string> roles;
    for (const FoundCheckpoint& found : survey_.checkpoints) {
      if (!idle_indexes_.contains(found.path)) roles.insert(role_of(found.path));
    }
    std::erase_if(survey_.checkpoints, [&](const FoundCheckpoint& found) {
      return idle_indexes_.contains(found.path) && roles.contains(role_of(found.path)) &&
             claimed_.erase(found.path.lexically_normal()) > 0;
    });
  }

  void add(FoundCheckpoint found) {
    for (const fs::path& file : found.files) claimed_.insert(file.lexically_normal());
    survey_.checkpoints.push_back(std::move(found));
  }

  fs::path root_;
  TreePtr tree_;
  std::optional<std::map<fs::path, std::set<fs::path>>> given_;  // by their folders
  Survey survey_;
  std::vector<fs::path> files_;
  std::vector<fs::path> links_;
  std::set<fs::path> visited_;
  std::set<fs::path> claimed_;
  std::set<fs::path> examined_;
  std::set<fs::path> idle_indexes_;  // of which no shard could be opened
  std::set<fs::path> linked_blobs_;  // of Hugging Face's cache; its snapshots stand for them
  size_t kept_ = 0;
  uint64_t kept_bytes_ = 0;
};

}  // namespace

Checkpoint FoundCheckpoint::open() const {
  return unpacked ? *unpacked : read_checkpoint(path, tree);
}

Survey survey_folder(const fs::path& folder, const TreePtr& tree) {
  return Surveyor(folder, tree).run();
}

Survey survey_files(const std::vector<fs::path>& files) { return Surveyor("/", disk()).run(files); }

}  // namespace traindiff::formats
