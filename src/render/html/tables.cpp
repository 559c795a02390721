#include "render/html/tables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/escapes.hpp"
#include "base/text.hpp"
#include "render/phrases.hpp"
#include "render/words.hpp"

namespace traindiff::render::html {
namespace {

using Cell = ResultTable::Cell;

// Beyond this a browser takes many seconds to lay the page out.
constexpr size_t kMostRows = 10000;
constexpr size_t kFewestRowsToFilter = 12;

template <typename T>
Cell or_empty(const std::optional<T>& value) {
  return value ? Cell(*value) : Cell();
}

bool is_number(const Cell& cell) {
  return std::holds_alternative<int64_t>(cell) || std::holds_alternative<double>(cell);
}

std::string cell_html(const Cell& cell, int digits) {
  const std::string text = markup_text(cell_text(cell, digits));
  if (!is_number(cell)) return "<td>" + text + "</td>";
  const auto* real = std::get_if<double>(&cell);
  if (real == nullptr) return "<td class=\"number\">" + text + "</td>";
  // The text is rounded, so the order comes from the value. NaN outranks every number.
  const double rank = std::isnan(*real) ? 1.1e308 : std::clamp(*real, -1e308, 1e308);
  return fmt::format(R"(<td class="number" data-value="{}">{}</td>)", rank, text);
}

}  // namespace

std::string section(std::string_view id, std::string_view title, const std::string& content) {
  if (content.empty()) return "";
  return fmt::format("<section id=\"{}\">\n<h2>{}</h2>\n{}</section>\n", markup_text(id),
                     markup_text(title), content);
}

std::string table_section(const ResultTable& table) {
  if (table.rows.empty()) return "";
  const size_t shown = std::min(table.rows.size(), kMostRows);
  std::string head;
  std::vector<std::string> rows(shown, "<tr>");
  for (size_t column = 0; column < table.columns.size(); ++column) {
    const auto cell_of = [&](const ResultTable::Row& row) {
      return column < row.cells.size() ? row.cells[column] : Cell();
    };
    const auto any = [&](const auto& test) {
      return std::any_of(table.rows.begin(), table.rows.end(),
                         [&](const ResultTable::Row& row) { return test(cell_of(row)); });
    };
    if (!any([](const Cell& cell) { return !cell_text(cell, 1).empty(); })) continue;
    head += fmt::format("<th{}><button>{}</button></th>", any(is_number) ? " class=\"number\"" : "",
                        markup_text(table.columns[column].title));
    for (size_t i = 0; i < shown; ++i) {
      rows[i] += cell_html(cell_of(table.rows[i]), table.columns[column].digits);
    }
  }
  std::string content;
  if (shown >= kFewestRowsToFilter) {
    content = "<input type=\"search\" placeholder=\"Filter rows\" aria-label=\"Filter rows\">\n";
  }
  content += fmt::format(
      "<div class=\"scroll\"><table><thead><tr>{}</tr></thead><tbody>\n{}</tr>\n"
      "</tbody></table></div>\n",
      head, joined(rows, "</tr>\n"));
  if (shown < table.rows.size()) {
    content += fmt::format("<p class=\"hint\">The first {} of {}; the JSON report has all.</p>\n",
                           grouped(shown), counted(table.rows.size(), "row"));
  }
  const std::string& title = table.title.empty() ? table.key : table.title;
  return section("table-" + table.key, title, content);
}

ResultTable tensor_table(const Report& report) {
  ResultTable table{.key = "differing", .title = "Tensors that differ in the final state"};
  for (const char* title : {"tensor", "kind", "file", "rank", "type", "from step", "values differ",
                            "max abs", "max rel", "max ULP", "largest at", "tolerance"}) {
    table.columns.push_back({.title = title});
  }
  const bool has_ranks = std::any_of(report.differing.begin(), report.differing.end(),
                                     [](const TensorRow& row) { return row.rank != 0; });
  std::vector<TensorRow> rows = report.differing;
  // Where the model's order would push the worst out of sight.
  if (rows.size() >= kFewestRowsToFilter) std::stable_sort(rows.begin(), rows.end(), deviates_more);
  for (const TensorRow& row : rows) {
    std::vector<Cell> cells = {
        row.name,       std::string(row.kind == Kind::kFile ? "" : kind_name(row.kind)),
        row.file,       has_ranks ? Cell(int64_t{row.rank}) : Cell(),
        type_text(row), or_empty(row.first_step)};
    if (const std::optional<Deviation>& found = row.deviation) {
      const std::optional<Sample>& worst = found->worst;
      cells.insert(
          cells.end(),
          {static_cast<int64_t>(found->mismatched), found->max_abs, found->max_rel,
           found->max_ulp ? Cell(static_cast<double>(*found->max_ulp)) : Cell(),
           worst ? sample_phrase(*worst) : "", std::string(row.within_tolerance ? "within" : "")});
    }
    table.rows.push_back({std::move(cells)});
  }
  return table;
}

ResultTable experiment_table(const Report& report) {
  ResultTable table{.key = "experiments", .title = "Experiments"};
  for (const char* title : {"change", "runs", "result", "from step", "max abs"}) {
    table.columns.push_back({.title = title});
  }
  for (const Experiment& each : report.experiments) {
    table.rows.push_back({{each.change, int64_t{each.runs}, outcome_of(each),
                           or_empty(each.first_step), or_empty(each.max_abs)}});
  }
  return table;
}

ResultTable scalar_table(const Report& report) {
  ResultTable table{.key = "scalars",
                    .title = "Other values that differ",
                    .columns = {{.title = "name"}, {.title = "A"}, {.title = "B"}}};
  for (const ScalarRow& each : report.scalars)
    table.rows.push_back({{scalar_phrase(each), each.a, each.b}});
  return table;
}

}  // namespace traindiff::render::html
