#pragma once

#include <deque>
#include <functional>

#include "experiment/process_laboratory.hpp"
#include "experiment/replay_search.hpp"

namespace traindiff::experiment {

// Makes the replays of a search with the real command.
class ProcessReplays : public ReplayLaboratory {
 public:
  // The keys of one source at one place in the code.
  using Line = std::vector<note::Chance>;

  ProcessReplays(ProcessLaboratory& laboratory, std::vector<Line> lines)
      : laboratory_(laboratory), lines_(std::move(lines)) {}

  // Gives its number.
  size_t add(Recording run, bool is_cut = false);
  const Recording& recording(size_t run) const { return runs_.at(run).recording; }

  std::optional<size_t> run(const Order& order) override;
  std::optional<int64_t> parting(size_t left, size_t right) override;
  bool is_whole(size_t run) const override { return !runs_.at(run).is_cut; }

  // What `run` would launch, for a caller that adds to it.
  ProcessLaboratory::Special special_for(const Order& order);

  // These let the caller have more done in the runs that are made anyway.
  std::function<void(const Order&, ProcessLaboratory::Special&)> before_run;
  std::function<void(const Order&, const Recording&)> after_run;

 private:
  struct Run {
    Recording recording;
    bool is_cut = false;
    std::optional<Tapes> tapes;
  };

  ProcessLaboratory& laboratory_;
  std::vector<Line> lines_;
  std::deque<Run> runs_;
  std::map<std::pair<size_t, size_t>, std::optional<int64_t>> partings_;
};

}  // namespace traindiff::experiment
