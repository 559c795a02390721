#include "render/table.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace traindiff::render {

void Table::add_row(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

std::vector<std::string> Table::lines(size_t width) const {
  constexpr size_t kGap = 2;
  constexpr size_t kNarrowestFirstColumn = 32;
  std::vector<size_t> widths(columns_.size());
  std::vector<std::string> titles;
  size_t others = 0;
  for (size_t i = 0; i < columns_.size(); ++i) {
    for (const auto& row : rows_) widths[i] = std::max(widths[i], display_width(row[i]));
    if (widths[i] > 0) widths[i] = std::max(widths[i], columns_[i].title.size());
    if (i > 0 && widths[i] > 0) others += widths[i] + kGap;
    titles.push_back(columns_[i].title);
  }
  widths[0] = std::min(widths[0], std::max(kNarrowestFirstColumn, width - std::min(width, others)));

  const auto line = [&](const std::vector<std::string>& cells) {
    std::string text;
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string cell = shortened(cells[i], widths[i]);
      const std::string padding(widths[i] - display_width(cell), ' ');
      text += columns_[i].right_aligned ? padding + cell : cell + padding;
      text.append(kGap, ' ');
    }
    return text.erase(text.find_last_not_of(' ') + 1);
  };
  std::vector<std::string> result = {line(titles)};
  for (const auto& row : rows_) result.push_back(line(row));
  return result;
}

}  // namespace traindiff::render
