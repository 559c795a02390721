#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "protocol/cause_id.hpp"
#include "result/history.hpp"
#include "result/verdict.hpp"
#include "tensor/deviation.hpp"
#include "tensor/digest.hpp"
#include "tensor/dtype.hpp"
#include "tensor/kind.hpp"

namespace traindiff::inline result {

struct TensorType {
  DType dtype = DType::kFloat32;
  Shape shape;

  bool operator==(const TensorType&) const = default;
};

// One tensor that differs.
struct TensorRow {
  std::string name;
  Kind kind = Kind::kParameter;
  int rank = 0;
  std::optional<TensorType> a;  // absent where this side lacks the tensor
  std::optional<TensorType> b;
  std::optional<Deviation> deviation;  // absent where values cannot be paired, or were not stored
  std::optional<int64_t> first_step;
  std::string file;  // the checkpoint that holds it, where several were compared
  bool within_tolerance = false;
  std::optional<std::array<Digest, 2>> digests;  // of the two sides, where their shapes are equal
};

// It could have a deviation, but its values were not at hand.
inline bool is_unsized(const TensorRow& row) { return row.digests && !row.deviation; }

struct Divergence {
  std::optional<int64_t> step;
  bool at_exit = false;  // after `step`, the last update
  TensorRow tensor;
  // Set where `tensor.deviation` was measured on other runs than those behind the verdict.
  bool values_from_another_pair = false;
};

// A saved value that is no tensor, such as an intercept or a column of predictions, and differs.
struct ScalarRow {
  enum class Outcome : uint8_t { kCounts, kClose, kDoubtful, kExcused };

  std::string name;
  std::string a;
  std::string b;
  Outcome outcome = Outcome::kCounts;
  std::string file;    // that holds it, where several were compared
  uint64_t count = 0;  // of numbers, where each side has as many
  std::optional<Deviation> deviation;
  bool may_be_duration = false;
};

// The part of side B at which a comparison has placed a fault.
struct FaultyPart {
  enum class Stage : uint8_t {
    kForward,
    kLoss,
    kBackward,
    kRecomputation,
    kReduction,
    kClipping,
    kSchedule,
    kOptimizer,
    kBuffer,
    kLogged,
    kTying,
    kCompiler,
  };
  struct Setting {
    std::string name;
    std::string a;
    std::string b;
  };

  Stage stage = Stage::kForward;
  int64_t step = 0;
  std::vector<std::string> names;  // of modules or tensors, in A's names where it has them
  std::string file_in_a;
  int line_in_a = 0;
  std::string source_in_a;
  std::vector<Setting> settings;  // those that differ
  std::string script;             // the path of one that shows the fault
};

constexpr auto spellings(FaultyPart::Stage) {
  return std::array{"forward",  "loss",      "backward", "recomputation", "reduction", "clipping",
                    "schedule", "optimizer", "buffer",   "logged",        "tying",     "compiler"};
}

// A layer, or a later part of a step, on the two sides of a comparison.
struct PartRow {
  enum class State : uint8_t { kAgrees, kFaulty, kDiffers };

  std::string a;
  std::string b;
  State state = State::kAgrees;
  double distance = 0;  // as a share of A's values
};

// A package that is not the same on two sides. Texts are versions, and "" stands for none.
struct PackageRow {
  enum class Effect : uint8_t { kRounding, kBehaviour };

  std::string name;
  std::string good;
  std::string bad;
  std::string last_good;  // the releases around the change, where they were searched
  std::string first_bad;
  std::vector<std::string> untested;  // between those two: they do not install or run
  std::optional<Effect> effect;
};

constexpr auto spellings(PackageRow::Effect) { return std::array{"rounding", "behaviour"}; }

struct Cause {
  CauseId id = CauseId::kEnvironment;
  std::string subject;  // tells apart causes of one id: a generator, a variable or a mechanism
  bool proved = false;
  std::string summary;
  std::string file;
  int cell = 0;  // of a notebook, counting all its cells from 1
  int line = 0;
  bool line_confirmed = false;  // by an experiment on that very line; if not, it is a guess
  std::string source;           // the text of that line
  std::string library;          // the frame, or the native library, below that line
  std::string op;
  std::vector<std::string> variables;
  std::vector<PackageRow> packages;
  std::string evidence;
  std::string fix;
  std::optional<double> fix_cost;  // the measured change in step time, as a fraction
  bool fix_cost_is_noise = false;  // the times with and without it overlap
  std::optional<FaultyPart> part;
};

// A series of runs under one changed condition.
struct Experiment {
  enum class Outcome : uint8_t {
    kCountedReruns,
    kCountedRuns,
    kAgrees,
    kSame,
    kDiffers,
    kFails,
    kTimesOut,
    kInconclusive,
  };

  std::string change;
  int runs = 0;
  Outcome outcome = Outcome::kSame;
  int differing = 0;  // where they are counted
  std::optional<int64_t> first_step;
  std::optional<double> max_abs;
  bool max_abs_is_bound = false;
};

// A table that belongs to one command's result, such as the steps of a comparison.
struct ResultTable {
  struct Column {
    std::string key;  // in the JSON report
    std::string title;
    int digits = 2;  // significant, for real numbers
  };
  using Cell = std::variant<std::monostate, std::string, int64_t, double>;
  struct Row {
    std::vector<Cell> cells;
    bool brief = true;  // shown without --all
  };

  std::string key;  // in the JSON report's "tables"
  std::string title;
  std::vector<Column> columns;
  std::vector<Row> rows;
};

// The result of any command. src/render puts it into words, and decides nothing.
struct Report {
  Verdict verdict = Verdict::kError;
  Facts facts;
  Finding headline;                      // the sentence beside the verdict
  Findings qualifiers;                   // said after the headline of an identical verdict
  std::optional<int64_t> resumed_after;  // the step, where one run was stopped and resumed
  std::string profile;
  int runs = 0;
  int launches = 0;
  std::optional<int64_t> steps;
  bool steps_are_passes = false;  // forward passes and fits, and no updates
  uint64_t tensors = 0;
  uint64_t elements = 0;
  uint64_t files = 0;  // that the runs saved, and the verdict rests on
  std::optional<double> max_abs;
  bool max_abs_is_bound = false;  // a lower one: some tensors that differ were not sized
  std::optional<Divergence> first_divergence;
  std::vector<TensorRow> differing;  // in the final state
  std::vector<ResultTable> tables;
  bool tables_cover_differing = false;  // so `differing` needs no table of its own
  std::vector<ScalarRow> scalars;
  std::vector<Cause> causes;   // best first
  std::vector<PartRow> parts;  // in the order in which a step runs them
  std::vector<Experiment> experiments;
  bool experiments_are_result = false;
  bool rests_on_our_seed = false;
  Findings leaned_on;  // what the runs agreed only thanks to
  Findings skipped;    // what the verdict does not cover
  Findings excused;    // what differs, and why that does not count
  Findings notes;
  Findings warnings;
  Finding reason;                        // why there is no verdict
  std::vector<std::string> output_tail;  // the last lines of a failed run
  std::vector<std::string> logs;
  Finding next;           // the command to try next
  HistorySource history;  // may be empty
};

finding::Scope scope_of(const Report& report);

// Gives the report the verdict that its facts call for, and for an inconclusive one, the first
// doubt as its reason.
void conclude(Report& report);

// Gives a verdict of "different", whatever was in doubt. That stays as a warning.
void conclude_different(Report& report);

void add_scalar_facts(const ScalarRow& row, Facts& facts);

void make_inconclusive(Report& report, Finding reason, Finding headline = finding::NoVerdict());

// 0 identical, close or none, 1 different, 2 otherwise.
int exit_status(Verdict verdict);

// Sets `max_abs` to the largest deviation in `differing`; NaN outranks every number.
void update_max_abs(Report& report);

// Where no final state shows how far the runs have come apart, `max_abs` is at least the first
// deviation, and unknown without one.
void bound_by_first_divergence(Report& report);

// The row with the largest measured deviation, or null.
const TensorRow* worst_row(const std::vector<TensorRow>& rows);

// Whether `left` deviates more than `right`. Rows without values come last.
bool deviates_more(const TensorRow& left, const TensorRow& right);

}  // namespace traindiff::inline result
