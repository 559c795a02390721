#pragma once

#include "result/findings/shared.hpp"
#include "result/role.hpp"
#include "tensor/tolerance.hpp"

// What can be found by `compare` between two commands, within their noise.
namespace traindiff::inline result::finding {

struct Quantity {
  Role role = Role::kWeights;
  std::string name;
};

// The user's tolerance; or nothing, for the measured noise.
using Bound = std::optional<Tolerance>;

struct RandomOp {
  std::string op;
  std::string after;  // a layer, or ""
};

// Headlines.

struct SidesIdentical {
  int64_t steps = 0;
  uint64_t tensors = 0;
};
struct SidesClose {
  Bound bound;
  int64_t steps = 0;
  uint64_t tensors = 0;
  double ratio = 0;
};
struct StartDiffers {
  Quantity what;
};
struct LeavesBound {
  Quantity what;
  Bound bound;
  int64_t step = 0;
  std::optional<double> ratio;
};
struct BatchesDiffer {
  int64_t step = 0;
};
struct ModelsDiffer {};
struct RanksPart {
  std::string side;
  int64_t step = 0;
};
struct OtherStepCounts {
  StepCounts steps;
};
struct SharedStepsAgree {
  StepCounts steps;
  int64_t shared = 0;
  Bound bound;
};
struct MapMayBeAtFault {};
struct BothUseDropout {};
struct BothReachNan {
  int64_t step = 0;
};
struct NoiseSwamps {
  int64_t step = 0;
};
struct SideGaveNothing {
  std::string label;
};

// What stands in the way of a verdict.

struct MoreMapsFit {
  int64_t tried = 0;
};
struct OrderOfUseUnseen {
  std::string name;
};
struct RandomOpsOnBothSides {
  RandomOp a;
  RandomOp b;
  bool is_aligned = false;
};
struct BatchesCannotBeAligned {};
struct UnknownShards {
  std::string name;
  std::string side;
};
struct EndedBeforeVerdict {
  bool is_interrupted = false;
  std::optional<double> largest_gap;
};
struct TrainingDiverges {};
struct RerunsPartAsFar {
  int64_t step = 0;
};
struct EmptyMap {};
struct LoopOfUpdates {};
struct NoStepToCompare {};

// The allowances that applied.

struct AllowedVariance : NameList {};
struct AllowedFlip {
  int64_t step = 0;
};
struct AllowedBias {
  double factor = 0;
};
struct AllowedMagnification {
  double factor = 0;
};
struct AllowedSmallGradients {
  int64_t step = 0;
};
struct AllowedGradientFactor {
  double factor = 0;
  int64_t step = 0;
};
struct AllowedLoss {
  double factor = 0;
  int64_t step = 0;
};
struct AllowedUnits {
  double factor = 0;
  Quantity what;
};
struct AllowedLayerEdges : NameList {};

// What a verdict leaves out.

struct LossUnseen {};
struct GradientsUnseen {};
struct ParameterAndBuffer {
  std::string name;
};
struct UnpairedOptimizerState : NameList {};
struct LargeOptimizerState : NameList {};
struct BatchesReplaced {};
struct LoneLoggedValues : NameList {};
struct ExtraLoggedValues {
  uint64_t count = 0;
  std::string name;
  bool are_in_a = false;
};
struct UntrainedLoneTensors : NameList {};
struct UnfollowedState : NameList {};
struct ValuesDoNotFit {
  uint64_t disk = 0;
};
struct LaterSteps {
  int64_t last = 0;
  bool would_fill_disk = false;
};

// Notes, warnings and what to try next.

struct BatchesUnseen {};
struct EachCallIsAStep {
  StepCounts steps;
};
struct CoarseUpdates {
  double tolerance = 0;
};
struct Aligned {
  uint64_t seeds = 0;
  bool order = false;
  bool batches = false;
  uint64_t draws = 0;
};
struct NearerToFloat64 {
  double a = 0;  // the distance from it, as a share of the gradient
  double b = 0;
};
struct WasInterrupted {};
struct MapWritten {
  std::string path;
};
struct Perturbed {
  uint64_t tensors = 0;
};
struct IdleGradients {};
struct TryFewerSteps {
  int64_t steps = 0;
};

using OfPorts = Types<
    SidesIdentical, SidesClose, StartDiffers, LeavesBound, BatchesDiffer, ModelsDiffer, RanksPart,
    OtherStepCounts, SharedStepsAgree, MapMayBeAtFault, BothUseDropout, BothReachNan, NoiseSwamps,
    SideGaveNothing, MoreMapsFit, OrderOfUseUnseen, RandomOpsOnBothSides, TrainingDiverges,
    RerunsPartAsFar, EmptyMap, LoopOfUpdates, NoStepToCompare, AllowedVariance, AllowedFlip,
    AllowedBias, AllowedMagnification, AllowedSmallGradients, AllowedGradientFactor, AllowedUnits,
    AllowedLayerEdges, LossUnseen, GradientsUnseen, ParameterAndBuffer, UnpairedOptimizerState,
    LoneLoggedValues, ExtraLoggedValues, UntrainedLoneTensors, UnfollowedState, ValuesDoNotFit,
    LaterSteps, BatchesUnseen, EachCallIsAStep, CoarseUpdates, Aligned, NearerToFloat64,
    WasInterrupted, BatchesCannotBeAligned, UnknownShards, EndedBeforeVerdict, AllowedLoss,
    LargeOptimizerState, BatchesReplaced, MapWritten, Perturbed, IdleGradients, TryFewerSteps>;

}  // namespace traindiff::inline result::finding
