#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace traindiff::inline base {

bool wants_colour(int descriptor);

// The terminal's columns, or 100 where `descriptor` is not a terminal.
size_t terminal_width(int descriptor);

// Prints "traindiff: " and the text on standard error, in place of any status. If nobody reads that
// any more, the work goes on.
void tell(std::string_view text);

// For --quiet.
void silence_progress();
bool wants_progress();

// The status is a bar and a few lines on standard error, which are redrawn in place.
bool can_draw_status();
// Without a `fraction`, the bar only shows that work goes on.
void draw_status(std::optional<double> fraction, const std::vector<std::string>& lines);
void erase_status();

// The status of work that launches nothing. Silent in a pipe, and for work that ends within a
// moment. Not thread-safe.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // Cheap enough to call often.
  void show(std::string_view label, std::optional<double> fraction);

 private:
  bool enabled_;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace traindiff::inline base
