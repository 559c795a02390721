#include "base/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "base/text.hpp"

namespace traindiff::inline base {
namespace {

constexpr size_t kBarWidth = 20;
constexpr const char* kEraseLine = "\r\x1b[K";

bool is_capable_terminal(int descriptor) {
  const char* term = std::getenv("TERM");
  return ::isatty(descriptor) != 0 && (term == nullptr || std::string_view(term) != "dumb");
}

}  // namespace

bool wants_colour(int descriptor) {
  const char* no_colour = std::getenv("NO_COLOR");
  return is_capable_terminal(descriptor) && (no_colour == nullptr || *no_colour == '\0');
}

size_t terminal_width(int descriptor) {
  winsize size{};
  return ::ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col >= 40 ? size.ws_col : 100;
}

ProgressBar::ProgressBar()
    : enabled_(is_capable_terminal(STDERR_FILENO)),
      next_draw_(std::chrono::steady_clock::now() + std::chrono::milliseconds(250)) {}

ProgressBar::~ProgressBar() {
  if (draws_ > 0) std::fputs(kEraseLine, stderr);
}

void ProgressBar::show(std::string_view label, std::optional<double> fraction) {
  if (!enabled_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + std::chrono::milliseconds(100);

  std::string bar(kBarWidth, '.');
  if (fraction) {
    std::fill_n(bar.begin(), static_cast<size_t>(std::clamp(*fraction, 0.0, 1.0) * kBarWidth), '#');
  } else {
    bar[draws_ % kBarWidth] = '#';
  }
  ++draws_;
  const size_t room = terminal_width(STDERR_FILENO) - kBarWidth - 4;
  const std::string line = kEraseLine + ("[" + bar + "] " + shortened(printable(label), room));
  std::fputs(line.c_str(), stderr);
}

}  // namespace traindiff::inline base
