#pragma once

#include "result/findings/shared.hpp"

// About forward passes and fits.
namespace traindiff::inline result::finding {

// In reruns.

struct EvaluationDiffers {
  std::string model;
};
struct LooseOutputsDiffer : NameList {};
struct UnpairedEvaluations {};
struct UnfinishedOutputs : NameList {};
struct OldReleaseLacksPasses {};
struct ToleranceNeedsCompare {};
struct FirstLayer {
  std::string layer;  // "" for the model itself
  bool is_input = false;
  bool has_other_weights = false;
  std::string site;
};

// In a sweep.

struct RowsDependOnBatch {
  bool is_leak = false;
};
struct RowsNotVaried {
  enum class Why : uint8_t { kNoBatch, kDoesNotRepeat };

  Why why = Why::kNoBatch;
  std::string model;
};

// In a comparison. A unit is a token, or else a row.

struct Units {
  uint64_t count = 0;
  bool are_tokens = false;
};
struct OutputsAgree {
  Units units;
  double gap = 0;  // the largest, as a share of A's values; 0 for equal bits
  double tolerance = 0;
};
struct OutputsDiffer {
  Units units;
  uint64_t differing = 0;
  double gap = 0;
  double tolerance = 0;
};
struct InputsDiffer {
  uint64_t only_a = 0;  // rows
  uint64_t only_b = 0;
};
struct NextTokenDiffers {
  int64_t position = 0;
  int64_t a = 0;
  int64_t b = 0;
};
struct ResultsDiffer {
  std::string name;
};
struct OneSidedRows {
  bool is_in_a = false;
  uint64_t rows = 0;
};
struct WarmUpRows : OneSidedRows {};
struct OneSidedModels : NameList {};
struct UnpairedOutputs : NameList {};
struct UnpairedResults : NameList {};
struct UnrelatedResults : NameList {};
struct FunctionHidesOutputs {
  bool is_in_a = false;
};
struct NoOutputsInCommon {};
struct OutputsHoldNan {
  std::string name;
};
struct OutputNoiseSwamps {
  double noise = 0;
};
struct TokensAfterTie {};
struct LaterPasses {
  bool is_in_a = false;
  int64_t last = 0;
};
struct LogProbabilityGap {
  double largest = 0;
  double mean = 0;
  uint64_t tokens = 0;
};
struct ChoiceChanges {
  int64_t sequence = 0;
  int64_t position = 0;
  int64_t a = 0;
  int64_t b = 0;
  double margin = 0;  // of A's log-probabilities
  bool is_near_tie = false;
};
struct NoChoiceChanges {};
struct NoiseUnmeasured {};
struct StartOptionsUnused {};

using OfPasses =
    Types<EvaluationDiffers, LooseOutputsDiffer, UnpairedEvaluations, UnfinishedOutputs,
          OldReleaseLacksPasses, ToleranceNeedsCompare, FirstLayer, RowsDependOnBatch,
          RowsNotVaried, OutputsAgree, OutputsDiffer, InputsDiffer, NextTokenDiffers, ResultsDiffer,
          OneSidedRows, WarmUpRows, OneSidedModels, UnpairedOutputs, UnpairedResults,
          UnrelatedResults, FunctionHidesOutputs, NoOutputsInCommon, OutputsHoldNan,
          OutputNoiseSwamps, TokensAfterTie, LaterPasses, LogProbabilityGap, ChoiceChanges,
          NoChoiceChanges, NoiseUnmeasured, StartOptionsUnused>;

}  // namespace traindiff::inline result::finding
