#include "render/html/history_data.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/escapes.hpp"
#include "base/text.hpp"

namespace traindiff::html {
namespace {

// JavaScript's Number() reads the strings.
std::string number(double value, int digits) {
  if (std::isnan(value)) return "\"NaN\"";
  if (std::isinf(value)) return value > 0 ? "\"Infinity\"" : "\"-Infinity\"";
  return fmt::format("{:.{}g}", value, digits);
}

// A letter for each column and one for the final state, and the deviations by column.
std::string row_json(const History::Row& row, size_t columns) {
  constexpr std::string_view kLetters = ".=cx";
  std::vector<History::Cell> cells = row.cells;
  cells.resize(columns);
  cells.push_back(row.final);
  std::string states;
  std::vector<std::string> deviations;
  for (const History::Cell& cell : cells) {
    if (cell.deviation && cell.state != History::State::kEqual) {
      deviations.push_back(fmt::format("\"{}\":{}", states.size(), number(*cell.deviation, 2)));
    }
    states += kLetters[static_cast<size_t>(cell.state)];
  }
  return fmt::format(R"({{"name":{},"kind":"{}","states":"{}","deviations":{{{}}}}})",
                     json_string(row.name), kind_name(row.kind), states, joined(deviations, ","));
}

std::string curve_json(const History::Curve& curve) {
  std::vector<std::string> points;
  points.reserve(curve.points.size());
  for (const auto& [step, value] : curve.points) {
    points.push_back(fmt::format("[{},{}]", step, number(value, 9)));
  }
  return fmt::format(R"({{"plot":"{}","label":{},"points":[{}]}})",
                     curve.plot == History::Plot::kLoss ? "loss" : "deviation",
                     json_string(curve.label), joined(points, ","));
}

}  // namespace

std::string history_json(const History& history) {
  const auto columns = static_cast<size_t>(history.last_step() / history.steps_per_column() + 1);
  std::vector<const History::Row*> by_kind;
  for (const History::Row& row : history.rows()) by_kind.push_back(&row);
  std::stable_sort(by_kind.begin(), by_kind.end(),
                   [](const auto* left, const auto* right) { return left->kind < right->kind; });
  std::vector<std::string> rows;
  rows.reserve(by_kind.size());
  for (const History::Row* row : by_kind) rows.push_back(row_json(*row, columns));
  std::vector<std::string> curves;
  for (const History::Curve& curve : history.curves()) curves.push_back(curve_json(curve));
  return fmt::format(
      "{{\"measure\":{},\"columns\":{},\"stepsPerColumn\":{},\"lastStep\":{},\n\"rows\":[{}],\n"
      "\"curves\":[{}]}}",
      json_string(history.measure), columns, history.steps_per_column(), history.last_step(),
      joined(rows, ",\n"), joined(curves, ",\n"));
}

}  // namespace traindiff::html
