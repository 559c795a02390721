#pragma once

#include <map>
#include <optional>

#include "commands/bisect/bisect_sides.hpp"

namespace traindiff::commands {

// How a run stands to an earlier one.
enum class Effect : uint8_t { kNone, kOtherBits, kFailure, kUnclear };

// Launches the command under mixtures of the two sides, and remembers what each has shown.
class Samples {
 public:
  struct Launch {
    std::string purpose;
    const Recording* reference = nullptr;
    bool stops_at_difference = false;
    std::optional<int64_t> step_limit;
    bool stores_values = false;
    RequestList requests;
  };

  Samples(experiment::Trials& trials, const BisectSides& sides);
  Samples(const Samples&) = delete;
  ~Samples() { trials_.prepare_with({}); }

  // Always a new run.
  Recording launch(const Mixture& mixture, const Launch& launch);
  Effect effect_of_new_run(const Mixture& mixture, const Launch& launch);

  // These take an earlier run where there is one that will do.
  const Recording& whole(const Mixture& mixture, Launch launch);
  Effect effect(const Mixture& mixture, const Launch& launch);

  // A run that `is_cut` by a limit of ours is judged as far as it went.
  Effect effect_of(const Recording& reference, const Recording& run, bool is_cut = false);

  // Whether some two runs have given the same result, as far as both went.
  bool has_seen_repetition() const { return has_seen_repetition_; }

  // The verdict of `compare` on two selections of packages.
  Report compare(const Comparer& comparer, const Mixture& a, const Mixture& b,
                 std::optional<int64_t> step_limit);

  void forget();

  LaunchTally& progress() { return trials_.progress(); }

 private:
  experiment::Trials& trials_;
  const BisectSides& sides_;
  std::function<const Mixture&(const launch::RunRequest&)> mixture_for_;
  std::map<Mixture, Recording> whole_;
  std::map<std::pair<Mixture, fs::path>, Effect> cut_;  // by the reference's folder
  std::map<std::pair<fs::path, fs::path>, Effect> effects_;
  std::set<std::pair<fs::path, uint64_t>> departures_;
  bool has_seen_repetition_ = false;
};

}  // namespace traindiff::commands
