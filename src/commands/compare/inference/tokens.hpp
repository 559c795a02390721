#pragma once

#include "commands/compare/inference/outputs.hpp"
#include "result/report.hpp"

namespace traindiff::commands::parity::inference {

// What two language models make of the same texts.
class Tokens {
 public:
  // It is empty unless they score a vocabulary at each token.
  Tokens(const Pairing& pairing, const Judgement& judgement, const Allowance& allowance);

  // Whether rounding could make either of two tokens the one that follows this unit of A's.
  bool is_near_tie(size_t unit, int64_t token, int64_t other) const;

  // The gap in log-probability for each token, and the first choice that changes.
  void add_to(Report& report) const;

 private:
  struct Row {
    size_t measured = 0;  // its position in the judgement
    int64_t sequence = 0;
    int64_t token = 0;  // the one that follows in A, or else A's choice
    double in_a = 0;    // its log-probability
    double in_b = 0;
    int64_t choice_a = 0;
    int64_t choice_b = 0;
    double margin = 0;  // in A, between the two choices
  };

  compare::Meet scores_at(const Measured& measured) const;
  double rounding_at(const Measured& measured, const compare::Meet& scores) const;
  void add_row(size_t measured, std::optional<int64_t> next, int64_t sequence);

  const Pairing& pairing_;
  const Judgement& judgement_;
  const Allowance& allowance_;
  std::vector<Row> rows_;
};

}  // namespace traindiff::commands::parity::inference
