#pragma once

#include "compare/passes/pass_log.hpp"

namespace traindiff::commands {

// How one call's result for one row changes when the call is varied.
struct RowChange {
  note::VariedRows varied;
  std::string model;
  std::string output;
  int64_t row = 0;
  int64_t rows = 0;  // of the call as it was
  double gap = 0;    // as a share of the row's values
  double max_abs = 0;
  bool is_leak = false;  // it is more than another order of sums can do
};

struct RowSurvey {
  std::vector<RowChange> changes;         // one for each variant, with its worst row
  std::vector<std::string> unrepeatable;  // models
};

// Judges each variant of a log against its call as it was.
RowSurvey survey_rows(const compare::PassLog& log);

struct RowCulprit {
  std::string layer;
  std::string op;
  Lines stack;
  const note::Module* module = nullptr;
};

// For a log of one traced call and its variant: where the row's values begin to change so.
std::optional<RowCulprit> find_row_culprit(const compare::PassLog& log, const RowChange& change);

}  // namespace traindiff::commands
