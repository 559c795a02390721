#include "render/text_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <limits>
#include <tuple>
#include <utility>

#include "base/text.hpp"
#include "render/phrases.hpp"
#include "render/table.hpp"
#include "render/words.hpp"

namespace traindiff::render {
namespace {

constexpr size_t kLabelWidth = 12;
constexpr size_t kBriefRows = 8;
constexpr size_t kBriefItems = 3;
constexpr std::string_view kRed = "1;31";
constexpr std::string_view kGreen = "1;32";
constexpr std::string_view kYellow = "1;33";
constexpr std::string_view kDim = "2";

std::string ulp_text(const Deviation& deviation) {
  if (!deviation.max_ulp) return "-";
  return *deviation.max_ulp < 100000
             ? grouped(*deviation.max_ulp)
             : fmt::format("{:.1e}", static_cast<double>(*deviation.max_ulp));
}

std::vector<std::string> tensor_cells(const TensorRow& row) {
  const std::optional<Deviation>& deviation = row.deviation;
  return {row.rank == 0 ? row.name : fmt::format("{} (rank {})", row.name, row.rank),
          row.kind == Kind::kFile ? row.file : std::string(kind_name(row.kind)),
          type_text(row),
          row.first_step ? std::to_string(*row.first_step) : "",
          deviation ? grouped(deviation->mismatched) : "-",
          deviation ? brief_number(deviation->max_abs) : "-",
          deviation ? brief_number(deviation->max_rel) : "-",
          deviation ? ulp_text(*deviation) : "-",
          row.within_tolerance ? "close" : ""};
}

class TextRenderer {
 public:
  TextRenderer(const Report& report, const TextStyle& style) : report_(report), style_(style) {}

  std::string render() && {
    verdict();
    divergence();
    for (const ResultTable& each : report_.tables) result_table(each);
    if (!report_.tables_cover_differing) tensor_table();
    for (const Cause& each : limited(report_.causes)) cause(each);
    experiment_table();
    scalars();
    output_tail();
    remarks();
    return std::move(text_);
  }

 private:
  std::string coloured(std::string_view text, std::string_view colour) const {
    if (!style_.colour || colour.empty()) return std::string(text);
    return fmt::format("\x1b[{}m{}\x1b[0m", colour, text);
  }

  void line(std::string_view content) {
    if (std::exchange(gap_wanted_, false)) text_ += '\n';
    text_ += content;
    text_ += '\n';
  }

  // Text that must survive a copy, such as a path or code, so it is never wrapped.
  void verbatim(std::string_view label, std::string_view content, std::string_view colour = {}) {
    for (const std::string& part : split(content, '\n')) {
      const std::string padding(kLabelWidth - std::min(label.size(), kLabelWidth - 1), ' ');
      line(fmt::format("  {}{}{}", coloured(label, label.empty() ? "" : colour), padding,
                       printable(part)));
      label = "";
    }
  }

  void field(std::string_view label, std::string_view content, std::string_view colour = {}) {
    verbatim(label, joined(wrapped(printable(content), style_.width - kLabelWidth - 2), "\n"),
             colour);
  }

  void table(const Table& content) {
    gap_wanted_ = true;

    const size_t width = style_.all ? std::numeric_limits<size_t>::max() : style_.width - 2;
    const Table::Lines lines = content.lines(width);
    for (const std::string& each : lines.titles) line("  " + coloured(each, kDim));
    for (const std::string& each : lines.rows) line("  " + each);
  }

  template <typename T>
  std::vector<T> limited(const std::vector<T>& items, size_t most = kBriefItems + 1) const {
    if (style_.all || report_.verdict == Verdict::kNone || items.size() <= most) return items;
    return {items.begin(), items.begin() + most};
  }

  void more(size_t total, size_t shown) {
    if (total > shown) {
      line("  " + coloured(fmt::format("and {} more (--all)", grouped(total - shown)), kDim));
    }
  }

  void verdict() {
    std::string name(spelling(report_.verdict));
    for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
    const int status = exit_status(report_.verdict);
    const std::string sentence = sentence_of(report_);
    const std::string_view colour = status == 0 ? kGreen : status == 1 ? kRed : kYellow;
    const size_t indent = name.empty() ? 0 : name.size() + 2;
    const std::vector<std::string> lines =
        wrapped(printable(sentence), style_.is_terminal ? style_.width - indent : SIZE_MAX);
    line((name.empty() ? "" : coloured(name, colour) + "  ") +
         joined(lines, "\n" + std::string(indent, ' ')));
    gap_wanted_ = true;
    field("reason", further_reason(report_));
  }

  void divergence() {
    if (report_.first_divergence) field("first diff", divergence_phrase(*report_.first_divergence));
    field(report_.steps > 0 ? "at the end" : "in total", differing_phrase(report_));
    field("max diff", largest_difference_phrase(report_));
  }

  // All rows in the model's order; or, where they do not fit, those that matter most.
  std::vector<const TensorRow*> shown_rows() const {
    std::vector<const TensorRow*> rows;
    for (const TensorRow& row : report_.differing) rows.push_back(&row);
    if (style_.all || rows.size() <= kBriefRows) return rows;
    const auto precedence = [](const TensorRow* row) {
      return std::tuple(row->within_tolerance, row->a == row->b,
                        row->kind == Kind::kGradient || row->kind == Kind::kOptimizer);
    };
    const auto matters_more = [&](const TensorRow* left, const TensorRow* right) {
      if (precedence(left) != precedence(right)) return precedence(left) < precedence(right);
      return deviates_more(*left, *right) || (!deviates_more(*right, *left) && left < right);
    };
    std::partial_sort(rows.begin(), rows.begin() + kBriefRows, rows.end(), matters_more);
    rows.resize(kBriefRows);
    std::sort(rows.begin(), rows.end());
    return rows;
  }

  void tensor_table() {
    const std::vector<const TensorRow*> rows = shown_rows();
    if (rows.empty()) return;
    const auto has_one_type = [](const TensorRow* row) { return row->a == row->b; };
    Table content(
        {{"tensor"},
         {rows.front()->kind == Kind::kFile ? "file" : "kind"},
         {.title = "type", .is_optional = std::all_of(rows.begin(), rows.end(), has_one_type)},
         {"from step", true},
         {"differ", true},
         {"max abs", true},
         {.title = "max rel", .right_aligned = true, .is_optional = true},
         {.title = "max ULP", .right_aligned = true, .is_optional = true},
         {""}});
    for (const TensorRow* row : rows) content.add_row(tensor_cells(*row));
    table(content);
    more(report_.differing.size(), rows.size());
    if (!style_.all) return;
    for (const TensorRow* row : rows) {
      if (!row->deviation || !row->deviation->worst) continue;
      gap_wanted_ = true;
      line("  " + printable(tensor_phrase(*row)));
      verbatim("  largest", sample_phrase(*row->deviation->worst));
      for (const Sample& sample : row->deviation->samples) verbatim("", sample_phrase(sample));
    }
  }

  void result_table(const ResultTable& source) {
    std::vector<Table::Column> columns;
    for (const ResultTable::Column& column : source.columns) columns.push_back({column.title});
    std::vector<std::vector<std::string>> rows;
    for (const ResultTable::Row& row : source.rows) {
      if (!row.brief && !style_.all) continue;
      std::vector<std::string>& cells = rows.emplace_back(columns.size());
      for (size_t i = 0; i < std::min(row.cells.size(), cells.size()); ++i) {
        cells[i] = cell_text(row.cells[i], source.columns[i].digits);
        columns[i].right_aligned |= !cells[i].empty() && !get_if<std::string>(&row.cells[i]);
      }
    }
    if (rows.empty()) return;
    Table content(std::move(columns));
    for (std::vector<std::string>& cells : rows) content.add_row(std::move(cells));
    table(content);
    more(source.rows.size(), rows.size());
  }

  void cause(const Cause& cause) {
    gap_wanted_ = true;
    field(cause.proved ? "proved" : "likely",
          fmt::format("{} [{}]", cause.summary, spelling(cause.id)), cause.proved ? kRed : kYellow);
    std::vector<std::string> place;
    if (!cause.file.empty()) place.push_back(place_phrase(cause));
    if (!cause.source.empty()) place.push_back(shortened(cause.source, 72));
    if (!cause.op.empty()) place.push_back("(" + cause.op + ")");
    const std::string beside = cause.part ? place_in_a(*cause.part) : "";
    verbatim(beside.empty() ? "" : "in B", joined(place, "   "));
    if (!beside.empty()) verbatim("in A", beside + "   " + shortened(cause.part->source_in_a, 72));
    verbatim("library", cause.library);
    field("", cause.evidence);
    if (cause.part) {
      verbatim("settings", joined(setting_phrases(*cause.part), "\n"));
      verbatim("script", cause.part->script);
    }
    // Advice may be wrapped, but not code, which has to survive a copy.
    const bool is_code =
        cause.fix.find_first_of("=#\n") != std::string::npos || cause.fix.starts_with("pip ");
    if (style_.is_terminal && !is_code) {
      field("fix", cause.fix, kGreen);
    } else {
      verbatim("fix", cause.fix, kGreen);
    }
    if (cause.fix_cost) field("fix cost", cost_phrase(cause));
  }

  // Experiments are the result of a sweep; elsewhere they are detail.
  void experiment_table() {
    if (report_.experiments.empty() || (!style_.all && !report_.experiments_are_result)) return;
    Table content({{"change"}, {"runs", true}, {"result"}, {"from step", true}, {"max abs", true}});
    for (const Experiment& each : report_.experiments) {
      content.add_row(
          {each.change, std::to_string(each.runs), outcome_of(each),
           each.first_step ? std::to_string(*each.first_step) : "",
           each.max_abs ? (each.max_abs_is_bound ? "at least " : "") + brief_number(*each.max_abs)
                        : ""});
    }
    table(content);
  }

  void scalars() {
    std::vector<std::string> lines;
    for (const ScalarRow& scalar : report_.scalars) {
      lines.push_back(fmt::format("{}: {} vs {}", scalar_phrase(scalar), scalar.a, scalar.b));
    }
    gap_wanted_ = true;
    items("value", lines);
  }

  void output_tail() {
    gap_wanted_ = true;
    for (const std::string& each : report_.output_tail) line("  | " + printable(each));
  }

  void items(std::string_view label, const std::vector<std::string>& lines,
             std::string_view colour = {}) {
    const std::vector<std::string> shown = limited(lines);
    for (const std::string& each : shown) field(label, each, colour);
    more(lines.size(), shown.size());
  }

  void remarks() {
    gap_wanted_ = true;
    items("relies on", words_for(report_.leaned_on));
    items("excused", words_for(report_.excused));
    items("unchecked", words_for(report_.skipped), kYellow);
    items("note", words_for(report_.notes));
    items("warning", words_for(report_.warnings), kYellow);
    // Runs that agree have printed the same results.
    const size_t logs = report_.verdict == Verdict::kIdentical ? 1 : 2;
    for (const std::string& log : limited(report_.logs, logs)) verbatim("log", log);
    verbatim("next", words_for(report_.next));
  }

  const Report& report_;
  const TextStyle& style_;
  std::string text_;
  bool gap_wanted_ = false;
};

}  // namespace

std::string render_text(const Report& report, const TextStyle& style) {
  return TextRenderer(report, style).render();
}

}  // namespace traindiff::render
