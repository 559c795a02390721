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
  };

  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  void add_row(std::vector<std::string> cells);

  // The title line, then one line a row. The first column is shortened to fit `width`.
  std::vector<std::string> lines(size_t width) const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace traindiff::render
