#pragma once

#include <string>

#include "result/report.hpp"

// The wording of figures and tensors, shared by every place that shows them.
namespace traindiff::render {

// "" for an empty cell.
std::string cell_text(const ResultTable::Cell& cell, int digits);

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

// The one count of tensors that every part of a report gives.
uint64_t tensor_count(const Report& report);

// "2 of 9 tensors differ after step 20", and "0.3 in parameter w, at [0]: 1 vs 1.3"; or "".
std::string differing_phrase(const Report& report);
std::string largest_difference_phrase(const Report& report);
std::string sample_phrase(const Sample& sample);

// "+3% step time", or "" where the fix was not timed.
std::string cost_phrase(const Cause& cause);

// "bit for bit under profile standard: 10 steps, 6 tensors, 1,217 values".
std::string scope_phrase(const finding::Scope& scope);

// " on rank 2", or "" for rank 0.
std::string rank_phrase(int rank);

// "--rtol 1e-05 --ulp 2".
std::string tolerance_phrase(const Tolerance& tolerance);

inline constexpr const char* kGiveMap = "pair the tensors yourself with --map FILE";

// "intercept in model.pkl".
std::string scalar_phrase(const ScalarRow& row);

// "train.py:12", with "(a guess)" where a cause is proved and its line is not.
std::string place_phrase(const Cause& cause);
std::string place_in_a(const FaultyPart& part);
std::vector<std::string> setting_phrases(const FaultyPart& part);

}  // namespace traindiff::render
