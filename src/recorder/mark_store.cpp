#include "recorder/mark_store.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/error.hpp"
#include "recording/manifest.hpp"

namespace traindiff::recorder {
namespace {

// Reports call a recording by the name of its folder.
std::string folder_name(std::string label) {
  constexpr size_t kLongest = 64;
  label.resize(std::min(label.size(), kLongest));
  const auto is_odd = [](unsigned char letter) {
    return std::isalnum(letter) == 0 && letter != '-';
  };
  std::replace_if(label.begin(), label.end(), is_odd, '_');
  return label;
}

void copy_training(const fs::path& recording, const Place& place, const fs::path& folder) {
  fs::copy_file(layout::log(recording, place), layout::log(folder, place));
  fs::create_directory_symlink(layout::values(recording), layout::values(folder));
}

}  // namespace

MarkStore::MarkStore()
    : root_(make_unique_folder(fs::temp_directory_path() / "traindiff-marks-", "set TMPDIR")),
      owner_(::getpid()) {}

fs::path MarkStore::new_scratch_path() { return root_ / std::to_string(paths_++); }

fs::path MarkStore::begin(const std::string& label) {
  if (const auto earlier = folders_.extract(label)) fs::remove_all(earlier.mapped());
  open_label_ = label;
  open_folder_ = new_scratch_path() / folder_name(label);
  fs::create_directories(layout::logs(open_folder_));
  fs::create_directories(layout::lanes(open_folder_));
  Plan().save(open_folder_);
  return open_folder_;
}

void MarkStore::end(const Session& session, const fs::path& recording) {
  Manifest manifest{.directory = fs::current_path(), .profile = "none", .marked = true};
  if (!recording.empty()) {
    const Manifest launcher = Manifest::load(recording);
    manifest.profile = launcher.profile;
    manifest.every = launcher.every;
    manifest.outcome.stopped = session.should_stop();
    if (session.is_training() && fs::exists(layout::log(recording, session.place())))
      copy_training(recording, session.place(), open_folder_);
  }
  manifest.complete = true;
  manifest.save(open_folder_);
  folders_[open_label_] = open_folder_;
}

const fs::path& MarkStore::folder_of(const std::string& label) const {
  if (const auto found = folders_.find(label); found != folders_.end()) return found->second;
  std::string known;
  for (const auto& [each, folder] : folders_)
    known += (known.empty() ? "; there are: " : ", ") + each;
  throw Error("no training marked '" + label + "' has ended" + known);
}

bool MarkStore::is_ours() const { return ::getpid() == owner_; }

void MarkStore::remove() const {
  std::error_code ignored;
  if (is_ours()) fs::remove_all(root_, ignored);
}

}  // namespace traindiff::recorder
