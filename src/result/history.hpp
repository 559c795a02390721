#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensor/kind.hpp"

namespace traindiff::inline result {

// How two runs compare, step by step and tensor by tensor. It takes any number of steps and
// tensors in bounded memory: neighbouring steps merge into columns that keep their worst cell.
class History {
 public:
  static constexpr size_t kMostColumns = 256;
  static constexpr size_t kMostRows = 8192;  // and one more of each kind for all the rest
  static constexpr size_t kMostPoints = 1024;

  enum class State : uint8_t { kUnseen, kEqual, kClose, kDifferent };

  struct Cell {
    State state = State::kUnseen;
    std::optional<float> deviation;  // absent where only digests were compared
  };

  struct Row {
    std::string name;
    Kind kind = Kind::kParameter;
    std::vector<Cell> cells;  // column c starts at step c * steps_per_column()
    Cell final;               // the state at exit
  };

  enum class Plot : uint8_t { kLoss, kDeviation };

  struct Curve {
    Plot plot = Plot::kLoss;
    std::string label;
    std::map<int64_t, double> points;  // by step
    int64_t stride = 1;                // there is at most one point in so many steps
  };

  // The number of a tensor's row. Ranks share it, so it shows the worst of them.
  size_t row(Kind kind, const std::string& name);

  // Steps may come in any order, and more than once.
  void mark(size_t row, int64_t step, const Cell& cell);
  void mark_final(size_t row, const Cell& cell);

  // Where points merge, a loss keeps the earliest and a deviation the largest.
  void add_point(Plot plot, const std::string& label, int64_t step, double value);

  const std::vector<Row>& rows() const { return rows_; }
  const std::vector<Curve>& curves() const { return curves_; }
  int64_t steps_per_column() const { return steps_per_column_; }
  int64_t last_step() const { return last_step_; }

  std::string measure = "difference";  // what the cells' numbers are, as "relative L2 distance"

 private:
  void halve_columns();

  std::vector<Row> rows_;
  std::map<std::pair<Kind, std::string>, size_t> numbers_;
  std::vector<Curve> curves_;
  int64_t steps_per_column_ = 1;
  int64_t last_step_ = 0;
};

// Called only by a renderer that draws the history, since making it can take a pass over the logs.
using HistorySource = std::function<History()>;

}  // namespace traindiff::inline result
