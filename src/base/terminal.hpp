#pragma once

#include <chrono>
#include <optional>
#include <string_view>

namespace traindiff::inline base {

bool wants_colour(int descriptor);

// The terminal's columns, or 100 where `descriptor` is not a terminal.
size_t terminal_width(int descriptor);

// One line on standard error that is redrawn in place and erased at the end. Silent in a pipe,
// and for work that ends within a moment. Not thread-safe.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // Without a `fraction`, the bar only shows that work goes on. Cheap enough to call often.
  void show(std::string_view label, std::optional<double> fraction);

 private:
  bool enabled_;
  std::chrono::steady_clock::time_point next_draw_;
  size_t draws_ = 0;
};

}  // namespace traindiff::inline base
