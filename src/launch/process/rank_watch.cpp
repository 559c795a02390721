#include "launch/process/rank_watch.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/error.hpp"
#include "launch/process/shared_folder.hpp"
#include "recording/layout.hpp"
#include "recording/log_reader.hpp"
#include "recording/ranks.hpp"
#include "recording/recording.hpp"

namespace traindiff::launch {
namespace {

using namespace std::chrono_literals;

// Time for the survivors to notice by themselves, and to say so in their own words.
constexpr auto kLeastPatience = 8s;
constexpr int kPatienceInSteps = 3;

struct LaneView {
  Place place;  // of its latest part
  layout::LaneState state;
  bool is_held = false;
};

std::vector<LaneView> read_lanes(const fs::path& folder) {
  std::vector<LaneView> lanes;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(layout::lanes(folder), ignored)) {
    const FileDescriptor file(::open(entry.path().c_str(), O_RDWR | O_CLOEXEC));
    LaneView& lane = lanes.emplace_back();
    const bool is_read =
        ::pread(file.get(), &lane.state, sizeof lane.state, 0) == sizeof lane.state;
    lane.is_held = !is_read || ::lockf(file.get(), F_TEST, 0) != 0;
    lane.place = Place::parse(entry.path().filename()).value_or(Place());
    lane.place.part = static_cast<int>(lane.state.parts) - 1;
  }
  // Beside a training, forward passes are no steps.
  const auto is_of_passes = [](const LaneView& lane) { return lane.place.is_passes; };
  if (!std::all_of(lanes.begin(), lanes.end(), is_of_passes)) std::erase_if(lanes, is_of_passes);
  return lanes;
}

// A log whose recording failed is no sign of that: the training goes on.
bool shows_death(const fs::path& log) {
  if (!fs::exists(log)) return false;
  LogReader reader(log);
  while (reader.next()) {
  }
  return !reader.has_ended() || reader.defect().starts_with("a training process");
}

// A wrapper script can hide a death from its launcher.
bool has_dead_training(const fs::path& folder) {
  const fs::directory_iterator logs(layout::logs(folder));
  return std::any_of(begin(logs), end(logs), [](const fs::directory_entry& log) {
    const std::optional<Place> place = Place::parse(log.path().stem());
    return place && !place->is_passes && shows_death(log.path());
  });
}

}  // namespace

RunProgress read_progress(const fs::path& folder) {
  RunProgress progress;
  bool running = false;
  for (const LaneView& lane : read_lanes(folder)) {
    progress.steps = std::max(progress.steps, lane.state.steps);
    progress.all_steps += lane.state.steps;
    (lane.state.stopped != 0 ? progress.stopped : running) = true;
  }
  progress.stopped &= !running;
  return progress;
}

RankWatch::RankWatch(fs::path folder, fs::path root)
    : folder_(std::move(folder)), root_(std::move(root)) {}

std::string RankWatch::dead_peer(const RunProgress& progress) {
  const Clock::time_point now = Clock::now();
  if (progress.all_steps != all_steps_) {
    if (all_steps_ > 0) longest_step_ = std::max(longest_step_, now - last_step_);
    all_steps_ = progress.all_steps;
    last_step_ = now;
  }
  const auto patience = std::max<Clock::duration>(kLeastPatience, kPatienceInSteps * longest_step_);
  if (now - std::max(last_step_, last_look_) < patience) return "";
  last_look_ = now;
  const std::string rank = dead_rank();
  return rank.empty() ? dead_launcher() : rank;
}

std::string RankWatch::dead_rank() {
  const std::vector<LaneView> lanes = read_lanes(folder_);
  std::vector<int> dead;
  for (const LaneView& lane : lanes) {
    const fs::path log = layout::log(folder_, lane.place);
    const auto is_waiting = [&](const LaneView& other) {
      return other.is_held && other.place.rank != lane.place.rank;
    };
    if (lane.is_held || ended_well_.contains(log) ||
        std::none_of(lanes.begin(), lanes.end(), is_waiting)) {
      continue;
    }
    if (shows_death(log)) {
      dead.push_back(lane.place.rank);
    } else {
      ended_well_.insert(log);
    }
  }
  return dead.empty() ? "" : ranks_phrase(dead) + ", which had died";
}

std::string RankWatch::dead_launcher() {
  for (const fs::path& other : launcher_folders(root_)) {
    // The manifest is read last, because a launcher completes it before it leaves.
    if (other == folder_ || ended_well_.contains(other) || !is_recording(other) ||
        is_launcher_running(other)) {
      continue;
    }
    try {
      if (const Manifest manifest = Manifest::load(other);
          manifest.complete && !manifest.outcome.failed() && !has_dead_training(other)) {
        ended_well_.insert(other);
        continue;
      }
      return "another `traindiff record` process, which had failed (see " +
             layout::output(other).string() + ")";
    } catch (const Error&) {
      continue;  // A shared file system can show a file late.
    }
  }
  return "";
}

}  // namespace traindiff::launch
