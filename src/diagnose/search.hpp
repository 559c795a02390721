#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "diagnose/budget.hpp"

// Finds the smallest set of pins that makes reruns agree, and tests each member both ways. It
// knows nothing of processes, so it is tested against a fake.
namespace traindiff {

// One bit for each pin. A lower bit is the better explanation where two would do.
using PinSet = uint32_t;

struct Rerun {
  bool failed = false;
  // 0 if it agreed with the first run under these pins; equal for reruns that departed alike.
  uint64_t departure = 0;
};

class Laboratory {
 public:
  virtual ~Laboratory() = default;
  // One more run under `pins`. The first call for a set also makes the run to compare with.
  virtual Rerun rerun(PinSet pins) = 0;
};

// The reruns made under one set of pins.
struct RerunCounts {
  std::vector<uint64_t> departures;
  bool failed = false;

  int reruns() const { return static_cast<int>(departures.size()); }
  int differing() const;
  // Runs outside the largest group of equal ones. If the first run was the odd one, every rerun
  // differs from it, yet that is a single event.
  int odd_runs() const;
  bool agrees() const { return !failed && differing() == 0; }
};

struct Member {
  PinSet pin = 0;
  RerunCounts released;  // with the other members still pinned
  bool proved = false;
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
  explicit Search(Laboratory& laboratory) : laboratory_(laboratory) {}

  // Reruns until one differs or fails, or there are `reruns` in all.
  const RerunCounts& try_pins(PinSet pins, int reruns);

  // `ladder` holds ever larger sets to try, the most likely first.
  SearchResult find_causes(const std::vector<PinSet>& ladder);

  // Every set that was tried, in order.
  const std::vector<std::pair<PinSet, RerunCounts>>& history() const { return history_; }

 private:
  RerunCounts& counts(PinSet pins);
  void rerun(PinSet pins);
  bool seems_to_agree(PinSet pins);
  std::optional<PinSet> first_that_agrees(const std::vector<PinSet>& ladder);
  void drop_failing_pins(PinSet pins);
  PinSet without_needless(PinSet pins, PinSet suspects);
  bool confirm(PinSet pins);
  SearchResult result_for(std::optional<PinSet> pins);

  Laboratory& laboratory_;
  std::vector<std::pair<PinSet, RerunCounts>> history_;
  PinSet unusable_ = 0;
};

// The chance that `released` would show so many odd runs, and `pinned` none, if the pin did
// nothing (Fisher's exact test).
double chance_of_luck(const RerunCounts& pinned, const RerunCounts& released);

// The highest rate of differing reruns that this many agreeing ones leave open, at 95% confidence.
double rate_not_ruled_out(int agreeing_reruns);

}  // namespace traindiff
