#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "experiment/minimise.hpp"
#include "experiment/proof.hpp"

// Finds which of the values that chance gave two runs make them differ, and proves it by replay. It
// knows nothing of processes, so it is tested against a fake.
namespace traindiff::experiment {

// Runs have numbers, and runs 0 and 1 differ. A `line` is one place where chance gives values.
class ReplayLaboratory {
 public:
  static constexpr int64_t kEnd = INT64_MAX;

  struct Gift {
    size_t donor = 0;
    Choice lines;
  };
  struct Order {
    std::vector<Gift> gifts;         // none for a plain run
    int64_t through = kEnd;          // the last step that is needed
    std::optional<size_t> expected;  // it may stop where it leaves this run
    bool is_proof = false;           // of its first gift
  };

  virtual ~ReplayLaboratory() = default;
  // Nothing if the command fails.
  virtual std::optional<size_t> run(const Order& order) = 0;
  // The first step at which they differ, or kEnd; nothing if they agree as far as both went.
  virtual std::optional<int64_t> parting(size_t left, size_t right) = 0;
  virtual bool is_whole(size_t run) const = 0;
};

struct ReplayedCause {
  Choice lines;  // none of which can be spared, once it `is_narrowed`
  bool is_narrowed = false;
  size_t targets = 0;
  Proof proof;
};

struct ReplayResult {
  std::vector<ReplayedCause> causes;  // together they give a whole run back
  int whole_replays = 0;
  int borrowed = 0;  // runs of an earlier command among the targets
  bool budget_spent = false;
};

class ReplaySearch {
 public:
  // `groups` has the lines of each possible cause; both are in the order of the evidence.
  // `borrowed` are plain runs of an earlier command, which may be out of date.
  ReplaySearch(ReplayLaboratory& laboratory, Prover& prover, std::vector<Choice> groups,
               std::vector<size_t> borrowed = {});

  // `guess` is some lines of one group, or none. No causes are found where something else varies.
  ReplayResult find_causes(const Choice& guess);

 private:
  using Gift = ReplayLaboratory::Gift;

  bool prove_guess(const Choice& guess);
  void search();
  bool hits(ReplayLaboratory::Order order, size_t target);
  bool gives_first_run_back(const Choice& lines, int64_t through);
  void add_if_new(std::vector<size_t>& targets, size_t run);
  std::vector<size_t> plain_targets();
  int64_t deciding_step(const std::vector<size_t>& targets);
  ReplayedCause prove(const Choice& lines, const Choice& held);
  void narrow(ReplayedCause& cause, const Choice& held);

  ReplayLaboratory& laboratory_;
  Prover& prover_;
  std::vector<Choice> groups_;
  std::vector<size_t> borrowed_;
  std::vector<size_t> plain_ = {0, 1};  // our own, no two alike
  int plain_runs_ = 2;
  bool missed_borrowed_ = false;
  std::map<std::pair<Choice, int64_t>, bool> answers_;
  ReplayResult result_;
};

}  // namespace traindiff::experiment
