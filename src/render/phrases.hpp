#pragma once

#include <string>

#include "result/report.hpp"

// The wording of figures and tensors, shared by every place that shows them.
namespace traindiff {

// Two significant digits, as in "2.4e-07" or "0.31".
std::string brief_number(double value);

// "" for an empty cell.
std::string cell_text(const ResultTable::Cell& cell, int digits);

// "[16, 64]".
std::string shape_text(const Shape& shape);

// "float32[16, 64]", or both sides where they differ.
std::string type_text(const TensorRow& row);

// "gradient of embed.weight".
std::string tensor_phrase(const TensorRow& row);

// "812 of 1,024 values, up to 3 ULP", or "" where nothing was measured.
std::string deviation_phrase(const TensorRow& row);

// "step 3", "exit, after step 10", or "" where there are no steps.
std::string step_phrase(const Divergence& divergence);

// "step 3, gradient of embed.weight (812 of 1,024 values, up to 3 ULP)".
std::string divergence_phrase(const Divergence& divergence);

// "+3% step time", or "" where the fix was not timed.
std::string cost_phrase(const Cause& cause);

// "2 runs agree bit for bit under profile standard: 10 steps, 6 tensors, 1,217 values".
std::string agreement_phrase(const Report& report);

// What a headline adds where runs may agree only thanks to the launcher's seed, or "".
std::string seed_phrase(const Report& report);

// "20 steps, 4 tensors, 66 values, 1 file".
std::string extent_phrase(const Report& report);

// The line of a report that lists these values as bookkeeping.
std::string excuse_phrase(const std::vector<std::string>& values);

// "intercept in model.pkl".
std::string scalar_phrase(const ScalarRow& row);

// "train.py:12", with "(a guess)" where a cause is proved and its line is not.
std::string place_phrase(const Cause& cause);

}  // namespace traindiff
