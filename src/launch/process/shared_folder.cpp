#include "launch/process/shared_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "recording/layout.hpp"
#include "recording/ranks.hpp"
#include "recording/recording.hpp"
#include "workspace/workspace.hpp"

namespace traindiff::launch {
namespace {

using namespace std::chrono_literals;

// NFS can hide a new file from other hosts for as long as it caches the folder.
constexpr auto kTimeToWriteManifest = 90s;
constexpr const char* kJobVariable = "SLURM_JOB_ID";

// The value of torchrun's --node-rank, Accelerate's --machine_rank and the like.
std::optional<int> node_rank_in(const std::vector<std::string>& command) {
  std::string text = joined(command, " ");  // which also opens up `sh -c '...'`
  std::replace(text.begin(), text.end(), '_', '-');
  std::replace(text.begin(), text.end(), '=', ' ');
  const std::vector<std::string> words = split(text, ' ');
  for (size_t i = 0; i + 1 < words.size(); ++i) {
    if (words[i] == "--node-rank" || words[i] == "--machine-rank")
      return parse_rank(words[i + 1].c_str());
  }
  return std::nullopt;
}

bool is_same_job(const Manifest& first) {
  const char* ours = std::getenv(kJobVariable);
  const auto theirs = first.environment.find(kJobVariable);
  return ours == nullptr || theirs == first.environment.end() || theirs->second == ours;
}

// The first launcher writes it moments after it has taken the folder.
bool await_manifest(const fs::path& root) {
  const auto deadline = std::chrono::steady_clock::now() + kTimeToWriteManifest;
  std::error_code ignored;
  while (fs::is_directory(layout::lanes(root), ignored) &&
         !fs::exists(layout::manifest(root), ignored) &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(20ms);
  }
  return is_recording(root);
}

}  // namespace

std::string node_name(const std::vector<std::string>& command, const Settings& environment) {
  std::vector<std::string> parts;
  const auto add = [&](const char* name) {
    const auto found = environment.find(name);
    if (found == environment.end()) return;
    if (const std::optional<int> rank = parse_rank(found->second.c_str()))
      parts.push_back(fmt::format("{}={}", name, *rank));
  };
  for (const RankVariables& variables : kRankVariables) add(variables.rank);
  for (const char* name : {"NODE_RANK", "PET_NODE_RANK"}) add(name);
  if (const std::optional<int> rank = node_rank_in(command))
    parts.push_back(fmt::format("node-rank={}", *rank));
  return joined(parts, ",");
}

bool is_launcher_running(const fs::path& folder) {
  const FileDescriptor presence(::open(layout::presence(folder).c_str(), O_RDWR | O_CLOEXEC));
  if (!presence) return false;
  std::string host;
  std::getline(std::ifstream(layout::presence(folder)), host);
  return host != workspace::host_name() || ::flock(presence.get(), LOCK_SH | LOCK_NB) != 0;
}

SharedFolder::SharedFolder(const fs::path& root, const std::string& node)
    : root_(workspace::make_out_folder(root)), own_(root_) {
  if (!take_root()) {
    if (!await_manifest(root_)) workspace::throw_not_empty(root);
    const Manifest first = Manifest::load(root_);
    std::error_code ignored;
    const bool is_new_node = !node.empty() && !first.node.empty() && node != first.node &&
                             is_same_job(first) &&
                             !fs::exists(layout::launchers(root_) / node, ignored);
    const auto is_in_progress = [&] {
      const std::vector<fs::path> folders = launcher_folders(root_);
      return std::any_of(folders.begin(), folders.end(), is_launcher_running);
    };
    if (!first.shared || !(is_new_node || is_in_progress())) workspace::throw_not_empty(root);
    join(node);
  }
  announce();
}

SharedFolder::~SharedFolder() {
  std::error_code ignored;
  fs::remove_all(layout::live(own_), ignored);
}

// Of launchers that start together, exactly one makes the folder for lanes, on NFS too.
bool SharedFolder::take_root() {
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(root_)) {
    if (entry.path() != layout::live(root_)) return false;
  }
  fs::create_directory(layout::live(root_), error);
  for (const auto& entry : fs::directory_iterator(layout::live(root_), error)) {
    if (entry.path() != layout::lanes(root_)) return false;
  }
  if (!fs::create_directory(layout::lanes(root_), error)) return false;
  if (!fs::exists(layout::manifest(root_), error)) return true;
  fs::remove_all(layout::live(root_), error);  // A quick launcher came and went meanwhile.
  return false;
}

void SharedFolder::join(const std::string& node) {
  fs::create_directories(layout::launchers(root_));
  const std::string name = node.empty() ? workspace::host_name() : node;
  own_ = layout::launchers(root_) / name;
  for (int number = 2; !fs::create_directory(own_); ++number)
    own_ = layout::launchers(root_) / fmt::format("{}-{}", name, number);
  fs::create_directory(layout::live(own_));
}

void SharedFolder::announce() {
  presence_ = open_file(layout::presence(own_), O_RDWR | O_CREAT);
  ::flock(presence_.get(), LOCK_EX);
  write_all(presence_, workspace::host_name() + "\n", layout::presence(own_));
}

}  // namespace traindiff::launch
