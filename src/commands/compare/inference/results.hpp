#pragma once

#include <functional>
#include <map>

#include "commands/compare/inference/outputs.hpp"

namespace traindiff::commands::parity::inference {

// Numbers that a script has printed or saved under one name.
struct Result {
  compare::Values numbers;
  double resolution = 0;  // of their last printed digit
  bool is_saved = false;
  bool is_surely_result = false;  // by its name, or as all that a file holds
  bool is_word = false;           // of the printed text, for which a checksum stands
  double line = 0;                // the checksum of a word's whole line
};
using Results = std::map<std::string, Result>;

// Where a side saves one file of a kind, it goes by that kind, since each side may name it
// otherwise.
Results results_of(const Recording& run);

// What the scripts make of their models' outputs, such as pooled embeddings or a score.
class ResultComparison {
 public:
  ResultComparison(const Recording& a, const Recording& b);

  bool are_equal() const;
  bool is_word(const std::string& name) const { return a_.at(name).is_word; }
  // Those that A saves and B does not.
  std::vector<std::string> unpaired() const;

  // The names of those that differ by more than the jittered rerun of `side` explains.
  std::vector<std::string> suspects(const Allowance& allowance, Side side,
                                    const Results& jittered) const;

  // A time or a count of bytes differs too. So a number counts only if it is seen to follow the
  // outputs, in a rerun whose jitter is `growth` times as large.
  bool counts(const std::string& name, const Allowance& allowance, Side side,
              const Results& jittered, const Results& shaken, double growth) const;

  bool changes(const std::string& name, Side side, const Results& rerun) const;

  // Those of the words that each side prints again and again. One of a few words, chosen at random,
  // can seem to follow the outputs by chance. `rerun` launches a side as it is.
  std::vector<std::string> steady_words(std::vector<std::string> names,
                                        const std::function<Results(Side)>& rerun) const;

 private:
  const Results& of(Side side) const { return side == Side::kA ? a_ : b_; }

  Results a_;
  Results b_;
};

}  // namespace traindiff::commands::parity::inference
