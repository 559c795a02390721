#include "result/history.hpp"

#include <algorithm>
#include <cmath>

namespace traindiff::inline result {
namespace {

// NaN outranks every number.
bool exceeds(double value, double other) { return std::isnan(value) || value > other; }

void keep_worst(History::Cell& kept, const History::Cell& cell) {
  kept.state = std::max(kept.state, cell.state);
  if (cell.deviation && (!kept.deviation || exceeds(*cell.deviation, *kept.deviation))) {
    kept.deviation = cell.deviation;
  }
}

void place_point(History::Curve& curve, int64_t step, double value) {
  const int64_t start = step - step % curve.stride;
  if (const auto rival = curve.points.lower_bound(start);
      rival != curve.points.end() && rival->first - start < curve.stride) {
    const bool wins =
        curve.plot == History::Plot::kLoss ? step < rival->first : exceeds(value, rival->second);
    if (!wins) return;
    curve.points.erase(rival);
  }
  curve.points.emplace(step, value);
}

}  // namespace

size_t History::row(Kind kind, const std::string& name) {
  std::pair key(kind, name);
  if (rows_.size() >= kMostRows && !numbers_.contains(key)) key.second = "(all others)";
  const auto [found, added] = numbers_.emplace(key, rows_.size());
  if (added) rows_.push_back({.name = key.second, .kind = kind});
  return found->second;
}

void History::mark(size_t row, int64_t step, const Cell& cell) {
  if (step < 0) return;
  while (static_cast<size_t>(step / steps_per_column_) >= kMostColumns) halve_columns();
  last_step_ = std::max(last_step_, step);
  const auto column = static_cast<size_t>(step / steps_per_column_);
  std::vector<Cell>& cells = rows_[row].cells;
  if (cells.size() <= column) cells.resize(column + 1);
  keep_worst(cells[column], cell);
}

void History::mark_final(size_t row, const Cell& cell) { keep_worst(rows_[row].final, cell); }

void History::halve_columns() {
  for (Row& each : rows_) {
    std::vector<Cell> merged((each.cells.size() + 1) / 2);
    for (size_t i = 0; i < each.cells.size(); ++i) keep_worst(merged[i / 2], each.cells[i]);
    each.cells = std::move(merged);
  }
  steps_per_column_ *= 2;
}

void History::add_point(Plot plot, const std::string& label, int64_t step, double value) {
  if (step < 0) return;
  auto curve = std::find_if(curves_.begin(), curves_.end(), [&](const Curve& each) {
    return each.plot == plot && each.label == label;
  });
  if (curve == curves_.end()) curve = curves_.insert(curve, {.plot = plot, .label = label});
  place_point(*curve, step, value);
  while (curve->points.size() > kMostPoints) {
    curve->stride *= 2;
    for (const auto& [at, kept] : std::exchange(curve->points, {})) place_point(*curve, at, kept);
  }
}

}  // namespace traindiff::inline result
