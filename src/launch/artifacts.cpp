#include "launch/artifacts.hpp"

#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <set>
#include <span>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/checkpoint.hpp"
#include "tensor/file.hpp"

namespace traindiff {
namespace {

// Like glob(3), with "**" for any depth of folders.
void expand(const fs::path& folder, std::span<const std::string> parts, std::set<fs::path>& found) {
  std::error_code ignored;
  if (parts.empty()) {
    if (fs::exists(folder, ignored)) found.insert(folder.lexically_normal());
    return;
  }
  const std::string& part = parts.front();
  if (part == "**") {
    expand(folder, parts.subspan(1), found);
  } else if (fs::exists(folder / part, ignored)) {
    expand(folder / part, parts.subspan(1), found);
  }
  if (part.find_first_of("*?[") == std::string::npos) return;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (::fnmatch(part.c_str(), entry.path().filename().c_str(), FNM_PERIOD) != 0) continue;
    if (part != "**") {
      expand(entry.path(), parts.subspan(1), found);
    } else if (fs::is_directory(entry.symlink_status())) {
      expand(entry.path(), parts, found);
    }
  }
}

std::set<fs::path> matches_of(const std::string& pattern) {
  std::vector<std::string> parts = split(pattern, '/');
  std::erase(parts, "");
  std::set<fs::path> matches;
  if (!parts.empty()) expand(pattern.starts_with('/') ? "/" : ".", parts, matches);
  return matches;
}

// Where a file lies among the copies: as below the working folder, or else under "outside".
std::string stored_name(const fs::path& file) {
  const fs::path absolute = fs::absolute(file).lexically_normal();
  const fs::path relative = absolute.lexically_relative(fs::current_path());
  return *relative.begin() != ".." ? relative : "outside" / absolute.relative_path();
}

void copy_into(const fs::path& destination, const fs::path& file, std::set<std::string>& copied) {
  const std::string name = stored_name(file);
  if (!copied.insert(name).second) return;
  std::error_code error;
  fs::create_directories((destination / name).parent_path(), error);
  if (!fs::copy_file(file, destination / name, error)) {
    throw Error("cannot keep a copy of " + file.string() + " in " + destination.string() + ": " +
                error.message());
  }
}

std::set<std::string> checkpoint_files(const fs::path& folder) {
  std::set<std::string> names;
  if (!fs::exists(folder)) return names;
  for (const FoundCheckpoint& checkpoint : find_checkpoints(folder)) {
    for (const fs::path& file : checkpoint.files) names.insert(file.lexically_relative(folder));
  }
  return names;
}

// "" for a file that is left out, or that has gone or changed meanwhile.
std::string content_digest(const fs::path& file, bool by_bytes) {
  try {
    std::vector<Tensor> tensors;
    if (by_bytes) {
      const SourcePtr bytes = open_source(file);
      tensors = {{.dtype = DType::kUInt8,
                  .shape = {static_cast<int64_t>(bytes->size())},
                  .values = bytes}};
    } else {
      tensors = open_checkpoint(file).tensors;
    }
    std::string all;
    for (const Tensor& tensor : tensors) all += tensor.name + digest_of(tensor).hex();
    return all.empty() ? "" : digest_of_text(all).hex();
  } catch (const Error&) {
    return "";
  }
}

}  // namespace

int64_t change_time(const fs::path& file) {
  struct stat status {};
  if (::stat(file.c_str(), &status) != 0) return -1;
  return status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
}

ArtifactCollector::ArtifactCollector(std::vector<std::string> patterns, fs::path workspace)
    : patterns_(std::move(patterns)), workspace_(std::move(workspace)) {
  for (const std::string& pattern : patterns_) {
    for (const fs::path& match : matches_of(pattern)) {
      for (const fs::path& file : files_at(match)) changed_before_[file] = change_time(file);
    }
  }
  // File times move in ticks of up to 10 ms, and a rewrite within one would look like none.
  if (!changed_before_.empty()) std::this_thread::sleep_for(std::chrono::milliseconds(11));
}

std::vector<fs::path> ArtifactCollector::files_at(const fs::path& path) const {
  std::error_code ignored;
  std::vector<fs::path> files = {path.lexically_normal()};
  for (const auto& entry : fs::recursive_directory_iterator(path, ignored)) {
    files.push_back(entry.path().lexically_normal());
  }
  std::erase_if(files, [&](const fs::path& file) {
    return !fs::is_regular_file(file, ignored) ||
           fs::weakly_canonical(file, ignored).string().starts_with(workspace_.string() + "/");
  });
  return files;
}

bool ArtifactCollector::is_fresh(const fs::path& file) const {
  const auto before = changed_before_.find(file);
  return before == changed_before_.end() || before->second != change_time(file);
}

ArtifactList ArtifactCollector::collect_matches(const fs::path& destination) const {
  ArtifactList list{.patterns = patterns_};
  std::set<std::string> copied;
  std::vector<std::vector<std::string>> files_by_match;
  for (const std::string& pattern : patterns_) {
    bool matched = false;
    for (const fs::path& match : matches_of(pattern)) {
      std::vector<std::string>& names = files_by_match.emplace_back();
      for (const fs::path& file : files_at(match)) {
        if (!is_fresh(file)) {
          add_once(list.stale, stored_name(file));
          continue;
        }
        copy_into(destination, file, copied);
        names.push_back(stored_name(file));
        matched = true;
      }
    }
    if (!matched) list.unmatched.push_back(pattern);
  }
  const std::set<std::string> checkpoints = checkpoint_files(destination);
  std::set<std::string> counted = checkpoints;
  for (const std::vector<std::string>& names : files_by_match) {
    if (std::none_of(names.begin(), names.end(),
                     [&](auto& name) { return checkpoints.contains(name); }))
      counted.insert(names.begin(), names.end());
  }
  for (const std::string& name : copied) {
    const bool counts = counted.contains(name);
    (counts ? list.files : list.beside_checkpoints).push_back(name);
    if (!counts) fs::remove(destination / name);
  }
  return list;
}

ArtifactList ArtifactCollector::collect_checkpoints(const std::vector<fs::path>& written,
                                                    const fs::path& destination) const {
  std::set<std::string> copied;
  for (const fs::path& path : written) {
    for (const fs::path& file : files_at(path)) copy_into(destination, file, copied);
  }
  const std::set<std::string> kept = checkpoint_files(destination);
  for (const std::string& name : copied) {
    if (!kept.contains(name)) fs::remove(destination / name);
  }
  return {.files = {kept.begin(), kept.end()}};
}

Settings ArtifactCollector::digest_others(const std::vector<fs::path>& written,
                                          const ArtifactList& compared, bool by_bytes) const {
  constexpr size_t kMostFiles = 16;
  Settings digests;
  // From the last, which is the likeliest to be the result.
  for (auto path = written.rbegin(); path != written.rend() && digests.size() < kMostFiles;
       ++path) {
    const std::string name = stored_name(*path);
    // A folder is not walked: it may be large, and other programs may be changing it.
    if (std::error_code ignored; !fs::is_regular_file(*path, ignored)) continue;
    if (files_at(*path) != std::vector{*path} ||
        std::count(compared.files.begin(), compared.files.end(), name) > 0)
      continue;
    if (std::string digest = content_digest(*path, by_bytes); !digest.empty())
      digests[name] = std::move(digest);
  }
  return digests;
}

}  // namespace traindiff
