#include "render/table.hpp"

#include <algorithm>

#include <utility>

#include "base/text.hpp"

namespace traindiff::render {
namespace {

constexpr size_t kGap = 2;

}  // namespace

void Table::add_row(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

// 0 for a column that is left out.
std::vector<size_t> Table::widths_within(size_t width) const {
  std::vector<size_t> widths(columns_.size());
  std::vector<size_t> narrowest(columns_.size());
  for (size_t i = 0; i < columns_.size(); ++i) {
    for (const auto& row : rows_) narrowest[i] = std::max(narrowest[i], display_width(row[i]));
    if (narrowest[i] == 0) continue;
    widths[i] = std::max(narrowest[i], display_width(columns_[i].title));
    for (const std::string& word : split(columns_[i].title, ' '))
      narrowest[i] = std::max(narrowest[i], display_width(word));
  }
  const auto total = [&] {
    size_t sum = 0;
    for (const size_t each : widths) sum += each > 0 ? each + kGap : 0;
    return sum - std::min(sum, kGap);
  };
  const auto drop_to_fit = [&] {
    for (size_t i = columns_.size(); i-- > 0 && total() > width;) {
      if (columns_[i].is_optional) widths[i] = 0;
    }
  };
  for (size_t i = columns_.size(); i-- > 0 && total() > width;) widths[i] = narrowest[i];
  const std::vector<size_t> whole = widths;
  drop_to_fit();
  if (total() <= width || widths[0] == 0) return widths;
  // Rows have to be broken anyway, which leaves room for more columns.
  widths = whole;
  widths[0] = display_width(columns_[0].title);
  drop_to_fit();
  widths[0] += width - std::min(width, total());
  return widths;
}

Table::Lines Table::lines(size_t width) const {
  const std::vector<size_t> widths = widths_within(width);
  const auto add = [&](std::vector<std::string>& lines, std::vector<std::string> cells) {
    if (display_width(cells[0]) > widths[0] && widths[0] > 0)
      lines.push_back(std::exchange(cells[0], ""));
    std::string text;
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string padding(widths[i] - display_width(cells[i]), ' ');
      text += columns_[i].right_aligned ? padding + cells[i] : cells[i] + padding;
      text.append(kGap, ' ');
    }
    lines.push_back(text.erase(text.find_last_not_of(' ') + 1));
  };
  // From the bottom up, so that each title ends just above its column.
  std::vector<std::vector<std::string>> titles;
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (widths[i] == 0) continue;
    const std::vector<std::string> parts = wrapped(columns_[i].title, widths[i]);
    titles.resize(std::max(titles.size(), parts.size()), std::vector<std::string>(columns_.size()));
    for (size_t up = 0; up < parts.size(); ++up) titles[up][i] = parts[parts.size() - 1 - up];
  }
  Lines result;
  for (size_t up = titles.size(); up-- > 0;) add(result.titles, titles[up]);
  for (const auto& row : rows_) add(result.rows, row);
  return result;
}

}  // namespace traindiff::render
