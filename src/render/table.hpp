#pragma once

#include <string>
#include <vector>

namespace traindiff::render {

// Columns of text. A column in which no row has anything is left out.
class Table {
 public:
  struct Column {
    std::string title;
    bool right_aligned = false;
    bool is_optional = false;  // left out where that makes the rows fit
  };

  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  void add_row(std::vector<std::string> cells);

  struct Lines {
    std::vector<std::string> titles;
    std::vector<std::string> rows;
  };

  // No cell is ever cut. To fit `width`, titles are wrapped, then optional columns are left out,
  // and then a long first cell gets a line of its own.
  Lines lines(size_t width) const;

 private:
  std::vector<size_t> widths_within(size_t width) const;

  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace traindiff::render
