#include "formats/survey.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include <map>
#include "formats/file_formats.hpp"
#include "formats/folder_formats.hpp"
#include "formats/naming.hpp"
#include "formats/reading.hpp"
#include "formats/shards.hpp"
#include "formats/support/limits.hpp"
#include "formats/tensorflow/bundle.hpp"
#include "tensor/file.hpp"

namespace traindiff::formats {
namespace {

using namespace formats;

// Whether a file that cannot be read is a damaged checkpoint, and not just some other file.
bool is_meant_as_checkpoint(const fs::path& path) {
  if (is_named_like_checkpoint(path) || bundle_index_of(path)) return true;
  std::error_code ignored;
  if (!fs::exists(path, ignored)) return false;
  const SourcePtr content = open_source(path);
  // TensorFlow's starts with a zero, if anything is left of it.
  if (path.extension() == ".index" && step_in_name(path.filename()))
    return content->size() == 0 || read_start(*content, 1).front() == '\0';
  const FileFormat* format = format_of(*content);
  if (format == nullptr) return false;
  // Spreadsheets and wheels are zip files too.
  if (has_foreign_extension(path) && (format->name == "zip" || !format->has_magic)) return false;
  return format->has_magic || path.extension() == ".pkl" || path.extension() == ".pickle" ||
         step_in_name(path.filename());
}

class Surveyor {
 public:
  explicit Surveyor(fs::path root) : root_(std::move(root)) {}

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
    // Files that name others come first, and claim them.
    std::stable_partition(files_.begin(), files_.end(), [](const fs::path& file) {
      return file.extension() == ".json" || file.extension() == ".index" ||
             file.extension() == ".onnx";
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
  std::set<fs::directory_entry> entries_of(const fs::path& folder) {
    if (!given_) return {fs::directory_iterator(folder), {}};
    const std::set<fs::path>& paths = (*given_)[folder];
    return std::set<fs::directory_entry>(paths.begin(), paths.end());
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
    if (!visited_.contains(fs::canonical(link))) return walk(link, 0, false);
    survey_.unentered.push_back(fmt::format("{} (a link to {})",
                                            link.lexically_relative(root_).string(),
                                            fs::read_symlink(link).string()));
  }

  void walk(const fs::path& folder, size_t depth, bool is_owned) {
    check_nesting(depth);
    if (!visited_.insert(fs::canonical(folder)).second) return;
    const size_t first_file = files_.size();
    const FolderFormat* format =
        is_owned || !may_be_checkpoint(folder) ? nullptr : folder_format_of(folder);
    for (const fs::directory_entry& entry : entries_of(folder)) {
      const std::string name = entry.path().filename();
      // Beside version control and caches, macOS leaves a "._" twin of each file that it copies.
      if (!given_ && name == ".cache")
        survey_.unentered.push_back(entry.path().lexically_relative(root_));
      if (!given_ && (name == ".git" || name == ".cache" || name.starts_with("._"))) continue;
      std::error_code ignored;
      if (!entry.is_directory(ignored)) {
        if (!entry.is_other(ignored)) files_.push_back(entry.path());
      } else if (entry.is_symlink()) {
        links_.push_back(entry.path());
      } else {
        walk(entry.path(), depth + 1,
             is_owned || (format != nullptr && format->owns(folder, name)));
      }
    }
    if (format == nullptr) return;

    FoundCheckpoint found{folder};
    std::copy_if(files_.begin() + static_cast<ptrdiff_t>(first_file), files_.end(),
                 std::back_inserter(found.files), [&](const fs::path& file) {
                   return format->owns(folder, file.lexically_relative(folder));
                 });
    if (!given_ || !found.files.empty()) add(std::move(found));
  }

  void examine(const fs::path& file) {
    FoundCheckpoint found{file, {file}};
    if (const std::optional<fs::path> index = bundle_index_of(file)) {
      found.path = *index;
    } else if (const std::optional<std::string> pattern = shard_pattern(file.filename())) {
      found.path.replace_filename(*pattern);
    }
    if (!examined_.insert(found.path).second) return;
    std::set<fs::path> opened = {file};
    try {
      const Checkpoint checkpoint = read_checkpoint(found.path, [&](const fs::path& part) {
        SourcePtr source = open_existing(part);
        opened.insert(part);
        return source;
      });
      if (checkpoint.tensors.empty() && checkpoint.unreadable.empty()) return;
    } catch (const Error&) {
      if (!is_meant_as_checkpoint(file)) return;
      if (opened.size() == 1 && file.string().ends_with(".index.json")) idle_indexes_.insert(file);
    }
    found.files.assign(opened.begin(), opened.end());
    add(std::move(found));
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
  std::optional<std::map<fs::path, std::set<fs::path>>> given_;  // by their folders
  Survey survey_;
  std::vector<fs::path> files_;
  std::vector<fs::path> links_;
  std::set<fs::path> visited_;
  std::set<fs::path> claimed_;
  std::set<fs::path> examined_;
  std::set<fs::path> idle_indexes_;  // of which no shard could be opened
};

}  // namespace

Survey survey_folder(const fs::path& folder) {
  try {
    return Surveyor(folder).run();
  } catch (const fs::filesystem_error& error) {
    throw Error(fmt::format("cannot list {}: {}", error.path1().string(), error.code().message()));
  }
}

Survey survey_files(const std::vector<fs::path>& files) { return Surveyor("/").run(files); }

std::vector<FoundCheckpoint> find_checkpoints(const fs::path& folder) {
  return survey_folder(folder).checkpoints;
}

}  // namespace traindiff::formats
