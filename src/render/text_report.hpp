#pragma once

#include <string>

#include "result/report.hpp"

namespace traindiff::render {

struct TextStyle {
  bool all = false;  // every row and sample, instead of one screen
  bool colour = false;
  size_t width = 100;
  bool is_terminal = false;  // In a log, headlines and fixes stay on one line, to be searched for.
};

std::string render_text(const Report& report, const TextStyle& style);

}  // namespace traindiff::render
