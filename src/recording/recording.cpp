#include "recording/recording.hpp"

#include <algorithm>
#include <climits>
#include <map>
#include <set>

#include "base/median.hpp"
#include "base/text.hpp"
#include "recording/layout.hpp"
#include "recording/log_reader.hpp"
#include "recording/ranks.hpp"

namespace traindiff::inline recording {
namespace {

// Independent of the order of the entries, which can follow addresses.
Digest state_digest(const Snapshot& snapshot, const std::vector<Declaration>& declarations) {
  Digest sum;
  for (const Entry& entry : snapshot.entries) {
    const Declaration& tensor = declarations[entry.id];
    if (!is_training_state(tensor.kind) || tensor.bystander) continue;
    sum.high += entry.digest.high;
    sum.low += entry.digest.low;
  }
  return sum;
}

void note_nans(Training& training, const Snapshot& snapshot,
               const std::vector<Declaration>& declarations) {
  const auto is_result = [](Kind kind) { return kind == Kind::kLoss || kind == Kind::kOutput; };
  const auto is_known = [&](const NanSighting& seen) { return is_result(seen.tensor.kind); };
  for (const Entry& entry : snapshot.entries) {
    if (!entry.has_nan) continue;
    const Declaration& tensor = declarations[entry.id];
    const bool is_first = is_result(tensor.kind) &&
                          std::none_of(training.nans.begin(), training.nans.end(), is_known);
    if (is_first || (tensor.kind == Kind::kParameter && !tensor.bystander)) {
      training.nans.push_back({snapshot.moment, tensor});
    }
  }
}

void add_to(Digest& sum, const Digest& digest) {
  sum = {sum.high + digest.high, sum.low + digest.low};
}

// The results of all its steps are added to `sums`, if that is given.
Training summarise(const Place& place, LogReader& reader, std::map<std::string, Digest>* sums) {
  Training training{.place = place};
  std::vector<double> durations;
  while (const std::optional<Snapshot> snapshot = reader.next()) {
    const Digest state = state_digest(*snapshot, reader.declarations());
    const std::array<uint64_t, 4> chain = {training.all_state.high, training.all_state.low,
                                           state.high, state.low};
    training.all_state = digest_of_chunk_hashes(chain);
    if (snapshot->moment.phase == Phase::kInitial) training.initial_state = state;
    if (snapshot->moment.phase == Phase::kUpdate) durations.push_back(snapshot->seconds);
    training.last_step = snapshot->moment.step;
    training.has_final_state =
        snapshot->moment.phase == Phase::kFinal && !snapshot->entries.empty();
    note_nans(training, *snapshot, reader.declarations());
    for (size_t i = 0; sums != nullptr && i < snapshot->entries.size(); ++i) {
      const Entry& entry = snapshot->entries[i];
      const Declaration& tensor = reader.declarations()[entry.id];
      if (is_training_state(tensor.kind)) add_to((*sums)[tensor.name], entry.digest);
    }
  }
  training.updates = static_cast<int64_t>(durations.size());
  training.step_seconds = median(std::move(durations));
  return training;
}

}  // namespace

// Reads the manifests and logs of every launcher into one recording.
class RecordingLoader {
 public:
  explicit RecordingLoader(Recording& recording) : recording_(recording) {}

  void load(const std::vector<fs::path>& folders, bool is_whole) {
    for (const fs::path& folder : folders) add_launcher(folder);
    std::sort(logs_.begin(), logs_.end());
    trains_ = std::any_of(logs_.begin(), logs_.end(),
                          [](const Log& log) { return !log.is_other && !log.place.is_passes; });
    for (const Log& log : logs_) read_log(log);
    if (is_whole) recording_.lost_ranks_ = lost_ranks();
    add_defect(recording_.lost_ranks_);
    add_defect(first_log_defect_);
    sort_launchers();
  }

 private:
  struct Log {
    bool is_other;  // trainings come first, then the others by age
    Place place;
    std::string name;
    size_t launcher;

    auto operator<=>(const Log&) const = default;
  };

  void add_defect(const std::string& defect) {
    if (recording_.defect_.empty()) recording_.defect_ = defect;
  }

  void add_launcher(const fs::path& folder) {
    const bool is_root = folder == recording_.folder_;
    const std::string where = is_root ? "" : "on " + folder.filename().string() + ", ";
    std::error_code ignored;
    if (!is_root && !fs::exists(layout::manifest(folder), ignored))
      return add_defect(where + "it has no manifest");
    const Manifest& manifest =
        recording_.launchers_.emplace_back(Launcher{folder, Manifest::load(folder)}).manifest;
    if (!manifest.complete) add_defect(where + "it was interrupted, or is still running");
    if (manifest.outcome.failed())
      add_defect(where + "the command " + manifest.outcome.description());
    for (const auto& [name, size] : manifest.logs) {
      if (fs::file_size(layout::logs(folder) / name, ignored) != size) {
        add_defect(where + "its log " + name + " is missing or truncated");
      }
    }
    for (const auto& file : fs::directory_iterator(layout::logs(folder), ignored)) {
      const std::optional<Place> place = Place::parse(file.path().stem());
      logs_.push_back({!place, place.value_or(Place()), file.path().filename(),
                       recording_.launchers_.size() - 1});
    }
  }

  void read_log(const Log& log) {
    const Launcher& launcher = recording_.launchers_[log.launcher];
    LogReader reader(layout::logs(launcher.folder) / log.name);
    const bool is_loose = trains_ && log.place.is_passes;
    Training training =
        summarise(log.place, reader, is_loose ? &recording_.loose_outputs_ : nullptr);
    training.folder = launcher.folder;
    for (const std::string& json : reader.notes()) {
      std::optional<StoredNote> note = StoredNote::parse(json);
      if (!note || note->as<note::Replicas>()) continue;  // Those are read beside the steps.
      if (const auto outputs = note->as<note::Outputs>()) {
        add_to(recording_.loose_outputs_[outputs->model], digest_of_text(outputs->digest));
        continue;
      }
      if (const auto rank = note->as<note::Rank>(); rank && is_rank(rank->world)) {
        roster_.add(*rank, launcher.manifest);
        training.world = static_cast<int>(rank->world);
      }
      const std::pair<int, size_t> source(log.place.rank, log.launcher);
      if (sources_of_notes_.emplace(digest_of_text(json), source).first->second == source)
        recording_.notes_.push_back(std::move(*note));
    }
    // A training may well kill a process that only serves it.
    if (is_loose && reader.has_ended() && !launcher.manifest.outcome.stopped)
      add_defect(reader.defect());
    if (log.is_other || is_loose) return;
    if (first_log_defect_.empty()) first_log_defect_ = reader.defect();
    if (!reader.defect().empty()) {
      ranks_by_fate_[reader.defect() + " (after step " + std::to_string(training.last_step) + ")"]
          .push_back(log.place.rank);
    }
    if (launcher_of_rank_.emplace(log.place.rank, log.launcher).first->second != log.launcher) {
      add_defect("two `traindiff record` processes recorded rank " +
                 std::to_string(log.place.rank) +
                 "; give each run a folder of its own, or each process its RANK");
      return;
    }
    is_distributed_ |= training.world > 1 || log.place.rank > 0;
    recording_.trainings_.push_back(std::move(training));
  }

  // The rank that died first usually died in another way than the many that followed it.
  std::string lost_ranks() const {
    constexpr size_t kMostFates = 3;
    std::multimap<size_t, std::string> rarest_first;
    for (const auto& [fate, ranks] : ranks_by_fate_)
      rarest_first.emplace(ranks.size(), ranks_phrase(ranks) + ": " + fate);
    std::vector<std::string> texts;
    for (const auto& [count, text] : rarest_first) {
      if (is_distributed_ && texts.size() < kMostFates) texts.push_back(text);
    }
    // A command that failed as it started has left out ranks for that reason.
    const bool never_trained = recording_.trainings_.empty() && !recording_.defect_.empty();
    if (std::string absence = roster_.absence(); !absence.empty() && !never_trained)
      texts.push_back(std::move(absence));
    return joined(texts, "; ");
  }

  // Which launcher came first is chance, and two recordings must list theirs alike.
  void sort_launchers() {
    std::map<fs::path, int> lowest;
    for (const Training& training : recording_.trainings_)
      lowest.emplace(training.folder, training.place.rank);
    const auto order = [&](const Launcher& launcher) {
      const auto found = lowest.find(launcher.folder);
      return std::pair(found == lowest.end() ? INT_MAX : found->second, launcher.manifest.node);
    };
    std::stable_sort(
        recording_.launchers_.begin(), recording_.launchers_.end(),
        [&](const auto& left, const auto& right) { return order(left) < order(right); });
  }

  Recording& recording_;
  std::vector<Log> logs_;
  Roster roster_;
  std::map<Digest, std::pair<int, size_t>> sources_of_notes_;  // rank and launcher
  std::map<int, size_t> launcher_of_rank_;
  std::map<std::string, std::vector<int>> ranks_by_fate_;
  std::string first_log_defect_;
  bool is_distributed_ = false;
  bool trains_ = false;
};

std::vector<fs::path> launcher_folders(const fs::path& root) {
  std::vector<fs::path> folders = {root};
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(layout::launchers(root), ignored)) {
    if (entry.is_directory(ignored)) folders.push_back(entry.path());
  }
  std::sort(folders.begin() + 1, folders.end());
  return folders;
}

Recording::Recording(fs::path folder, Extent extent) : folder_(std::move(folder)) {
  const bool is_whole = extent == Extent::kWhole;
  RecordingLoader(*this).load(is_whole ? launcher_folders(folder_) : std::vector{folder_},
                              is_whole);
}

const Training* Recording::training_at(const Place& place) const {
  const auto found = std::partition_point(trainings_.begin(), trainings_.end(),
                                          [&](const Training& each) { return each.place < place; });
  return found != trainings_.end() && found->place == place ? &*found : nullptr;
}

int64_t Recording::every_of(const Training& training) const {
  const auto own = std::find_if(launchers_.begin(), launchers_.end(), [&](const Launcher& each) {
    return each.folder.native() == training.folder.native();
  });
  return own->manifest.every;
}

int64_t Recording::steps() const {
  int64_t steps = 0;
  for (const Training& training : trainings_) {
    const int64_t last = training.last_kept_step.value_or(training.last_step) + training.shift;
    steps = std::max(steps, manifest().marked ? training.updates : last);
  }
  return steps;
}

Recording Recording::without_passes() const {
  Recording rest = *this;
  // A process that only evaluates has its logged values for a final state, as it had then.
  std::erase_if(rest.trainings_,
                [](const Training& it) { return it.place.is_passes && !it.has_final_state; });
  for (Training& training : rest.trainings_) {
    if (!training.place.is_passes) continue;
    training.hides_steps = true;
    training.last_step = training.updates = 0;
  }
  rest.loose_outputs_.clear();
  return rest;
}

size_t Recording::rank_count() const {
  std::set<int> ranks;
  for (const Training& training : trainings_) ranks.insert(training.place.rank);
  return ranks.size();
}

bool Recording::has_package(const std::string& name) const {
  const std::vector<note::Packages> all = notes<note::Packages>();
  return std::any_of(all.begin(), all.end(),
                     [&](const note::Packages& each) { return each.entries.contains(name); });
}

fs::path Recording::output() const {
  // One that was ended because of another's failure has nothing to tell.
  const auto failed = std::find_if(launchers_.begin(), launchers_.end(), [](const Launcher& each) {
    return each.manifest.outcome.failed() && each.manifest.outcome.waited_for.empty();
  });
  return layout::output((failed != launchers_.end() ? *failed : launchers_.front()).folder);
}

void Recording::resume_at(const Place& place, int64_t step) {
  const int64_t shift = step - training_at(place)->first_step();
  for (Training& training : trainings_) {
    if (training.place.rank != place.rank || training.place.lane != place.lane) continue;
    if (training.place.part >= place.part) {
      training.shift = shift;
    } else if (training.last_kept_step.value_or(training.last_step) + training.shift > step) {
      training.last_kept_step = step - training.shift;
    }
  }
}

}  // namespace traindiff::inline recording
