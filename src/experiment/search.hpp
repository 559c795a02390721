#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <map>
#include "experiment/budget.hpp"
#include "experiment/proof.hpp"

// Finds the smallest set of pins that makes reruns agree, and tests each member both ways. It
// knows nothing of processes, so it is tested against a fake.
namespace traindiff::experiment {

// One bit for each pin. A lower bit is the better explanation where two would do.
using PinSet = uint64_t;

struct Rerun {
  bool failed = false;
  // 0 if it agreed with the first run under these pins; equal for reruns that departed alike.
  uint64_t departure = 0;
  // For a run with the tested pin released: it agreed with the first run that had the pin.
  bool repeats_pinned = false;
};

class Laboratory {
 public:
  virtual ~Laboratory() = default;
  // One more run under `pins`. The first call for a set also makes the run to compare with.
  // `tested` is the pin that a proof is about, or 0; it may or may not be among `pins`.
  virtual Rerun rerun(PinSet pins, PinSet tested) = 0;
  virtual bool first_runs_agree(PinSet left, PinSet right) = 0;
};

// The reruns made under one set of pins.
struct RerunCounts {
  std::vector<uint64_t> departures;
  bool failed = false;

  int reruns() const { return static_cast<int>(departures.size()); }
  int differing() const;
  // The departure of the largest group of equal runs, and the runs outside it. If the first run was
  // the odd one, every rerun differs from it, yet that is a single event.
  uint64_t usual() const;
  int odd_runs() const;
  bool agrees() const { return !failed && differing() == 0; }
};

struct Member {
  PinSet pin = 0;
  RerunCounts released;  // with the other members still pinned
  Proof proof;
};

struct SearchResult {
  std::optional<PinSet> sufficient;  // absent where no set made reruns agree
  RerunCounts pinned;
  std::vector<Member> members;
  PinSet unusable = 0;  // pins under which the command fails
  bool budget_spent = false;
};

class Search {
 public:
  Search(Laboratory& laboratory, Prover& prover) : laboratory_(laboratory), prover_(prover) {}

  // Reruns until one differs or fails, or there are `reruns` in all.
  const RerunCounts& try_pins(PinSet pins, int reruns);

  // `ladder` holds ever larger sets to try, the most likely first.
  SearchResult find_causes(const std::vector<PinSet>& ladder);

  // Every set that was tried, in order.
  const std::vector<std::pair<PinSet, RerunCounts>>& history() const { return history_; }

 private:
  RerunCounts& counts(PinSet pins);
  Rerun rerun(PinSet pins, PinSet tested = 0);
  bool seems_to_agree(PinSet pins);
  std::optional<PinSet> first_that_agrees(const std::vector<PinSet>& ladder);
  void drop_failing_pins(PinSet pins);
  PinSet without_needless(PinSet pins, PinSet suspects);
  Proof prove_member(PinSet pins, PinSet pin);
  bool confirm(PinSet pins);
  SearchResult result_for(std::optional<PinSet> pins);

  Laboratory& laboratory_;
  Prover& prover_;
  std::map<std::pair<PinSet, PinSet>, Proof> proofs_;  // by the set and its member
  std::vector<std::pair<PinSet, RerunCounts>> history_;
  PinSet unusable_ = 0;
};

// The highest rate of differing reruns that this many agreeing ones leave open, at 95% confidence.
double rate_not_ruled_out(int agreeing_reruns);

}  // namespace traindiff::experiment
