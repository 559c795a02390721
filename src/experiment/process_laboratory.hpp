#pragma once

#include <map>
#include <optional>

#include "compare/runs/departure.hpp"
#include "experiment/pins.hpp"
#include "experiment/trials.hpp"

namespace traindiff::experiment {

// Makes the search's experiments with the real command.
class ProcessLaboratory : public Laboratory {
 public:
  // It `will_rerun` the command as it is once more, if the first rerun agrees.
  ProcessLaboratory(Trials& trials, bool will_rerun) : trials_(trials), will_rerun_(will_rerun) {}

  Rerun rerun(PinSet pins, PinSet tested) override;
  bool first_runs_agree(PinSet left, PinSet right) override;
  std::optional<uint64_t> departure(const Recording& reference, const Recording& rerun) const;

  // The runs of one set of pins.
  struct Series {
    std::optional<Recording> reference;
    std::optional<Recording> differing;  // the first rerun that did
    std::optional<Recording> latest;
    std::vector<double> step_seconds;
    int reruns = 0;
    int whole_reruns = 0;                   // those that were not cut short for a proof
    std::optional<int64_t> latest_parting;  // of those that differed
    bool owes_wait = false;                 // for the clock's next second
    bool is_put_off = false;                // by the files of an earlier run
  };
  Series& series(PinSet pins) { return series_[pins]; }

  // From now on pins can be applied, and runs are cut short where that is safe.
  void begin_experiments(const Recording& first, const Recording& second, Pins pins);
  const Pins& pins() const { return pins_; }
  // Whether runs leave files that a later run could train with.
  bool has_leftovers() const { return has_leftovers_; }
  // Whether a run of the command as it is has read, or asked for, what an earlier one left.
  bool uses_leftovers() const { return uses_leftovers_; }
  // Whether runs are given empty caches of kernels.
  bool starts_cold() const { return starts_cold_; }

  // From now on threads and workers are held up by chance, so that races show more often.
  void jostle() { jostles_ = true; }

  // From now on kernels have more threads than there are cores, to the same end.
  void crowd() { crowds_ = true; }

  // The limit for a run that is needed only up to this step; nothing if it may as well finish.
  std::optional<int64_t> limit_for(int64_t step) const;

  // A run outside any series, with more requests for the agent.
  struct Special {
    PinSet pins = 0;
    PinSet varied = 0;
    RequestList requests;
    const Recording* reference = nullptr;  // it stops where it departs from this one
    std::optional<int64_t> step_limit;
    std::string label;
    bool keeps_values = false;        // those of the final state
    std::map<Digest, Digest> sought;  // see Plan
    bool goes_on = false;             // past where it departs
    launch::GivenChance given;
    std::vector<double> made_up_times;  // see Setup
  };
  Recording run(const Special& special);

 private:
  launch::RunRequest request_for(PinSet pins, PinSet varied, const std::string& label) const;
  Recording launch(launch::RunRequest request, PinSet pins, PinSet tested);
  Recording first_cold_rerun();

  Trials& trials_;
  bool will_rerun_;
  Pins pins_;
  bool has_leftovers_ = false;
  bool uses_leftovers_ = false;
  bool starts_cold_ = false;
  bool jostles_ = false;
  bool crowds_ = false;
  std::map<PinSet, Series> series_;
  std::optional<double> patience_;  // seconds; set once experiments have begun
  int64_t usual_steps_ = 0;
  bool worth_stopping_early_ = false;
};

}  // namespace traindiff::experiment
