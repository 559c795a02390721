#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "cuda/readings.hpp"
#include "protocol/stored_note.hpp"
#include "recorder/hashing.hpp"
#include "recorder/lane.hpp"
#include "recorder/value_keeper.hpp"
#include "recording/log_writer.hpp"
#include "recording/plan.hpp"
#include "recording/start_values.hpp"
#include "recording/thinning.hpp"

namespace traindiff::recorder {

struct Observation {
  uint32_t id;
  const void* data;  // row-major; null to repeat the digest last taken of this tensor
};

// The recording of one process. Tensors are observed into a snapshot, which is then committed.
// Not thread-safe.
class Session {
 public:
  explicit Session(fs::path recording);

  const fs::path& folder() const { return recording_; }

  void note(std::string_view json);

  // Lists something that the verdict will not cover.
  void skip(const std::string& text);

  // Claims a lane. A process that never calls this leaves only notes.
  void start_training(int rank, int world);
  bool is_training() const { return lane_ && !lane_->place().is_passes; }
  // Claims a lane for forward passes, which ends if a training starts. A plan stops the process
  // there only if it, or the launcher, knows that no training will follow.
  void start_passes(int rank, bool cannot_train);
  const Plan& plan() const { return plan_; }
  // Counts an evaluation pass toward the next update, or else the final state. `example` is the
  // digest of its input if that is a single example, and else 0.
  void add_evaluation(const std::string& model, uint64_t digest, uint64_t example);

  // The same declaration gives the same id.
  uint32_t declare(const Declaration& declaration);
  const Declaration& declaration(uint32_t id) const { return declarations_.at(id); }
  void observe(Phase phase, std::span<const Observation> observations);
  // For a tensor whose bytes do not lie in a row, as one that is split into shards.
  void observe_pieces(Phase phase, uint32_t id, const SourcePtr& bytes);
  // Hashes them where they are. Unless it `waits`, the digests arrive with those of a later call or
  // with the commit, and no value can be kept.
  void observe_on_device(Phase phase, std::span<const uint32_t> ids,
                         std::span<const cuda::DeviceArray> arrays, bool waits = true);
  void mark_frozen(uint32_t id);
  void commit(Phase phase);
  void discard(Phase phase);

  // Keeps a copy for the next update or the final state, as the activation "NAME@STEP".
  void log_value(Declaration tensor, const void* data, int uncommitted_steps);
  // For values that no snapshot will follow.
  void skip_logged_values();

  // Whether the launcher wants every value, to compare them with another program's.
  bool is_compared() const { return plan_.value_budget > 0; }
  const StartValues& start_values();

  // Whether the plan is fulfilled, so that only the final state is still wanted.
  bool should_stop() const { return lane_ && lane_->stopped(); }
  int64_t steps() const { return lane_ ? lane_->steps() : 0; }
  bool is_finished() const { return finished_; }
  // Whether the step in progress records only the kinds that outlast thinning.
  bool thins_step() const { return is_thinned(steps() + 1, plan_.every); }
  const Place& place() const { return lane_->place(); }

  // Marks the recording incomplete and ends it.
  void fail(std::string_view reason) noexcept;

 private:
  // Each phase has its own: step 0 stays open until an update is seen to have happened.
  struct Pending {
    struct Due {
      std::vector<uint32_t> ids;
      std::shared_ptr<const cuda::Readings> readings;
    };

    std::vector<std::optional<Entry>> entries;  // by slot
    std::vector<Due> due;
  };

  struct Evaluations {
    int64_t count = 0;
    uint64_t sum = 0;
    uint64_t example = 0;  // of the last
  };

  Pending& pending(Phase phase) { return pending_.at(static_cast<size_t>(phase)); }
  LogWriter& log();
  void claim_lane(int rank, int world, bool is_passes);
  void end_passes();
  void enter_evaluations(Phase phase);
  Moment moment_of(Phase phase) const;
  bool is_dropped(Phase phase, uint32_t id) const;
  // Enters the entries that were read; `source_of` takes a position among them.
  void enter(Phase phase, std::span<const Entry> entries, const ValueKeeper::SourceOf& source_of);
  void enter_due(Phase phase);
  void observe_logged(Phase phase);
  void unscale_losses(Snapshot& snapshot) const;

  fs::path recording_;
  Plan plan_;
  std::optional<LogWriter> log_;
  std::optional<Lane> lane_;
  std::optional<ValueKeeper> values_;
  std::deque<Declaration> declarations_;
  std::vector<uint64_t> sizes_;  // in bytes, by id
  std::unordered_multimap<std::string, uint32_t> ids_;
  std::vector<Entry> latest_;    // by id
  std::vector<uint32_t> slots_;  // by id: the first id with the same kind and name
  int64_t updates_ = 0;          // of this process
  std::array<Pending, 3> pending_;
  std::chrono::steady_clock::time_point last_commit_;
  std::optional<StartValues> start_values_;
  std::vector<std::pair<Declaration, std::string>> logged_;
  std::map<std::string, int> times_logged_;
  std::set<std::string> skipped_;
  std::map<std::string, Evaluations> evaluations_;  // by model
  bool may_stop_ = true;
  bool finished_ = false;
};

// What an entry holds beside its digest.
bool is_searched_for_nans(const Declaration& tensor, Phase phase);
bool has_value_in_log(const Declaration& tensor);

}  // namespace traindiff::recorder
