#include "compare/files/file_pairing.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "formats/naming.hpp"

namespace traindiff::compare {
namespace {

using Files = std::vector<const workspace::SavedFile*>;
using KeyOf = std::function<std::string(const workspace::SavedFile&)>;

std::string without_digits(std::string text) {
  std::erase_if(text, [](char letter) { return letter >= '0' && letter <= '9'; });
  return text;
}

std::set<fs::path> paths_and_folders(const std::vector<workspace::SavedFile>& files) {
  std::set<fs::path> paths;
  for (const workspace::SavedFile& file : files) {
    for (fs::path path = file.name; path.has_relative_path() && paths.insert(path).second;)
      path = path.parent_path();
  }
  return paths;
}

// `name` up to its first part that is not the same in `other`.
fs::path own_start(const fs::path& name, const fs::path& other) {
  fs::path start;
  auto theirs = other.begin();
  for (const fs::path& part : name) {
    start /= part;
    if (theirs == other.end() || *theirs++ != part) break;
  }
  return start;
}

class Pairer {
 public:
  Pairer(const std::vector<workspace::SavedFile>& a, const std::vector<workspace::SavedFile>& b)
      : a_(a), b_(b) {
    for (const workspace::SavedFile& file : a) left_a_.push_back(&file);
    for (const workspace::SavedFile& file : b) left_b_.push_back(&file);
  }

  std::vector<FilePair> run() && {
    const auto last_name = [](const workspace::SavedFile& file) {
      return fs::path(file.key).filename().string();
    };
    const auto kind = [](const workspace::SavedFile& file) {
      return file.is_checkpoint ? "checkpoint" : without_digits(fs::path(file.key).extension());
    };
    pair_by([](auto& file) { return file.name; });
    pair_by([](auto& file) { return file.key + file.digest().hex(); });
    pair_by([](auto& file) { return file.key; });
    pair_by([&](auto& file) { return last_name(file) + file.digest().hex(); });
    pair_by([](auto& file) {
      return without_digits(file.key) +
             std::to_string(formats::step_in_name(file.key).value_or(-1));
    });
    pair_by(last_name);
    pair_by([](auto& file) { return without_digits(file.key); });
    pair_by([&](auto& file) { return kind(file) + file.digest().hex(); });
    pair_by(kind);

    const std::set<fs::path> in_a = paths_and_folders(a_);
    const std::set<fs::path> in_b = paths_and_folders(b_);
    std::vector<FilePair> pairs;
    for (const workspace::SavedFile& file : a_) {
      FilePair& pair = pairs.emplace_back(FilePair{&file, partners_[&file]});
      pair.is_filed_elsewhere = pair.b != nullptr && file.name != pair.b->name &&
                                (in_b.contains(own_start(file.name, pair.b->name)) ||
                                 in_a.contains(own_start(pair.b->name, file.name)));
    }
    for (const workspace::SavedFile* file : left_b_) pairs.push_back({nullptr, file});
    return pairs;
  }

 private:
  // A log, a link or a download is never taken for another kind of file.
  void pair_by(const KeyOf& key_of) {
    std::map<std::tuple<std::string, bool, bool, bool>, std::pair<Files, Files>> groups;
    const auto group = [&](const workspace::SavedFile* file) -> std::pair<Files, Files>& {
      return groups[{key_of(*file), file->role == formats::FileRole::kLog, file->is_link,
                     file->is_cached}];
    };
    for (const workspace::SavedFile* file : left_a_) group(file).first.push_back(file);
    for (const workspace::SavedFile* file : left_b_) group(file).second.push_back(file);
    std::set<const workspace::SavedFile*> paired;
    for (const auto& [key, sides] : groups) {
      if (sides.first.size() != sides.second.size()) continue;
      for (size_t i = 0; i < sides.first.size(); ++i) {
        partners_[sides.first[i]] = sides.second[i];
        paired.insert({sides.first[i], sides.second[i]});
      }
    }
    for (Files* left : {&left_a_, &left_b_})
      std::erase_if(*left, [&](const workspace::SavedFile* file) { return paired.contains(file); });
  }

  const std::vector<workspace::SavedFile>& a_;
  const std::vector<workspace::SavedFile>& b_;
  Files left_a_;
  Files left_b_;
  std::map<const workspace::SavedFile*, const workspace::SavedFile*> partners_;
};

}  // namespace

std::vector<FilePair> pair_files(const std::vector<workspace::SavedFile>& a,
                                 const std::vector<workspace::SavedFile>& b) {
  return Pairer(a, b).run();
}

}  // namespace traindiff::compare
