#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/stored_note.hpp"
#include "recording/log_format.hpp"
#include "recording/manifest.hpp"

namespace traindiff::inline recording {

struct NanSighting {
  Moment moment;
  Declaration tensor;
};

// What one pass over the log of a training process shows.
struct Training {
  Place place;
  fs::path folder;  // that of its launcher, which holds its log and its values
  int world = 1;    // the number of ranks in its job, as far as it knew
  int64_t last_step = 0;
  int64_t updates = 0;
  Digest initial_state;  // these two tell apart processes that train at the same time
  Digest all_state;
  double step_seconds = 0;  // the median
  std::vector<NanSighting>
      nans;  // the first NaN loss or output, and parameters that start or end as NaN
  bool has_final_state = false;
  bool hides_steps = false;  // set by `Recording::without_passes`
  // Set by `Recording::resume_at`: what to add to its steps, and the last that no later part redid.
  int64_t shift = 0;
  std::optional<int64_t> last_kept_step;

  int64_t first_step() const { return last_step - updates; }  // that of its initial state
};

// One traindiff that recorded into the folder. A cluster has one for each node or task.
struct Launcher {
  fs::path folder;
  Manifest manifest;
};

// The folders of all the launchers of a recording, its own first.
std::vector<fs::path> launcher_folders(const fs::path& root);

// A recorded run. Snapshots stay on disk; `LogReader` streams them.
class Recording {
 public:
  enum class Extent : uint8_t { kWhole, kOneLauncher };

  explicit Recording(fs::path folder, Extent extent = Extent::kWhole);

  const fs::path& folder() const { return folder_; }
  const std::vector<Launcher>& launchers() const { return launchers_; }  // by their lowest rank
  const Manifest& manifest() const { return launchers_.front().manifest; }
  const std::vector<Training>& trainings() const { return trainings_; }  // sorted by place
  const Training* training_at(const Place& place) const;
  int64_t every_of(const Training& training) const;  // the --every of its launcher
  int64_t steps() const;
  size_t rank_count() const;

  // Whether its steps are forward passes and fits, as they are where no process takes a gradient.
  bool is_of_passes() const {
    return !trainings_.empty() && trainings_.front().place.is_passes &&
           !trainings_.front().hides_steps;
  }
  bool has_trained() const { return steps() > 0 && !is_of_passes(); }
  // By name, the sums of the digests of all outputs that belong to no step: those of threads and
  // workers, and in a run that trains, those from before the training or from other processes.
  const std::map<std::string, Digest>& loose_outputs() const { return loose_outputs_; }
  // Whether the release that made it recorded forward passes.
  bool covers_passes() const { return manifest().version > 1; }
  Recording without_passes() const;

  // The notes of one type from all processes, training processes first. One that repeats a note
  // of a lower rank is left out.
  template <typename Note>
  std::vector<Note> notes() const {
    std::vector<Note> found;
    for (const StoredNote& stored : notes_) {
      if (std::optional<Note> note = stored.as<Note>()) found.push_back(std::move(*note));
    }
    return found;
  }

  template <typename Note>
  std::optional<Note> first() const {
    for (const StoredNote& stored : notes_) {
      if (std::optional<Note> note = stored.as<Note>()) return note;
    }
    return std::nullopt;
  }

  template <typename Note>
  bool has() const {
    return first<Note>().has_value();
  }

  bool has_package(const std::string& name) const;

  // Why this is not the whole of a run that succeeded, or "" if it is.
  const std::string& defect() const { return defect_; }
  // Which ranks of a distributed job died or are missing, or "".
  const std::string& lost_ranks() const { return lost_ranks_; }
  // What the command printed: on the launcher that failed, if any did.
  fs::path output() const;

  // Counts the steps of the process at `place` on from `step`, that of the checkpoint that it
  // loaded. Later steps of the parts before it were done again, and drop out.
  void resume_at(const Place& place, int64_t step);

 private:
  friend class RecordingLoader;

  fs::path folder_;
  std::vector<Launcher> launchers_;
  std::vector<Training> trainings_;
  std::vector<StoredNote> notes_;
  std::map<std::string, Digest> loose_outputs_;
  std::string defect_;
  std::string lost_ranks_;
};

}  // namespace traindiff::inline recording
