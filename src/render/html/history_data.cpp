#include "render/html/history_data.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "base/escapes.hpp"
#include "base/text.hpp"

namespace traindiff::render::html {
namespace {

using Json = nlohmann::json;

// Few digits keep the page small. JavaScript's Number() reads the strings.
Json number(double value, int digits) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  return std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr);
}

// A letter for each column and one for the final state, and the deviations by column.
Json row_json(const History::Row& row, size_t columns) {
  constexpr std::string_view kLetters = ".=cx";
  std::vector<History::Cell> cells = row.cells;
  cells.resize(columns);
  cells.push_back(row.final);
  std::string states;
  Json deviations = Json::object();
  for (const History::Cell& cell : cells) {
    if (cell.deviation && cell.state != History::State::kEqual)
      deviations[std::to_string(states.size())] = number(*cell.deviation, 2);
    states += kLetters[static_cast<size_t>(cell.state)];
  }
  return {{"name", printable(row.name)},
          {"kind", kind_name(row.kind)},
          {"states", states},
          {"deviations", deviations}};
}

Json curve_json(const History::Curve& curve) {
  Json points = Json::array();
  for (const auto& [step, value] : curve.points) points.push_back({step, number(value, 9)});
  return {{"plot", curve.plot == History::Plot::kLoss ? "loss" : "deviation"},
          {"label", printable(curve.label)},
          {"points", points}};
}

}  // namespace

std::string history_json(const History& history) {
  const auto columns = static_cast<size_t>(history.last_step() / history.steps_per_column() + 1);
  std::vector<const History::Row*> by_kind;
  for (const History::Row& row : history.rows()) by_kind.push_back(&row);
  std::stable_sort(by_kind.begin(), by_kind.end(),
                   [](const auto* left, const auto* right) { return left->kind < right->kind; });
  Json json = {{"measure", history.measure},
               {"columns", columns},
               {"stepsPerColumn", history.steps_per_column()},
               {"lastStep", history.last_step()},
               {"rows", Json::array()},
               {"curves", Json::array()}};
  for (const History::Row* row : by_kind) json["rows"].push_back(row_json(*row, columns));
  for (const History::Curve& curve : history.curves()) json["curves"].push_back(curve_json(curve));
  return script_text(json.dump());
}

}  // namespace traindiff::render::html
