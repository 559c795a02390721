#include "base/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>

#include "base/text.hpp"

namespace traindiff::inline base {
namespace {

constexpr size_t kBarWidth = 20;
constexpr size_t kMostStatusLines = 6;
constexpr const char* kEraseBelow = "\r\x1b[J";
// A line that wrapped would throw out the count of lines to go back up.
constexpr const char* kWrapOff = "\x1b[?7l";
constexpr const char* kWrapOn = "\x1b[?7h";

// There is one standard error, whoever draws on it.
struct Status {
  bool is_wanted = true;
  bool is_drawn = false;
  size_t draws = 0;
};

Status& status() {
  static Status only;
  return only;
}

std::string bar_of(std::optional<double> fraction) {
  std::string bar(kBarWidth, '.');
  if (fraction) {
    std::fill_n(bar.begin(), static_cast<size_t>(std::clamp(*fraction, 0.0, 1.0) * kBarWidth), '#');
  } else {
    bar[status().draws++ % kBarWidth] = '#';
  }
  return "[" + bar + "] ";
}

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

void tell(std::string_view text) {
  erase_status();
  struct sigaction ignore {};
  struct sigaction before {};
  ignore.sa_handler = SIG_IGN;
  ::sigaction(SIGPIPE, &ignore, &before);
  std::fputs(("traindiff: " + printable(text) + "\n").c_str(), stderr);
  ::sigaction(SIGPIPE, &before, nullptr);
}

void silence_progress() { status().is_wanted = false; }
bool wants_progress() { return status().is_wanted; }
bool can_draw_status() { return wants_progress() && is_capable_terminal(STDERR_FILENO); }

// The cursor is left at the start of the status, so that one sequence erases all of it.
void draw_status(std::optional<double> fraction, const std::vector<std::string>& lines) {
  const size_t room = terminal_width(STDERR_FILENO) - 1;
  const std::string bar = bar_of(fraction);
  std::vector<std::string> shown = {bar + shortened(printable(lines.front()), room - bar.size())};
  for (size_t i = 1; i < lines.size(); ++i) {
    for (const std::string& part : wrapped(printable(lines[i]), room)) shown.push_back(part);
  }
  shown.resize(std::min(shown.size(), kMostStatusLines));
  std::string text = std::string(kEraseBelow) + kWrapOff + joined(shown, "\n") + kWrapOn;
  if (shown.size() > 1) text += "\x1b[" + std::to_string(shown.size() - 1) + "A";
  std::fputs((text + "\r").c_str(), stderr);
  status().is_drawn = true;
}

void erase_status() {
  if (std::exchange(status().is_drawn, false)) std::fputs(kEraseBelow, stderr);
}

ProgressBar::ProgressBar()
    : enabled_(can_draw_status()),
      next_draw_(std::chrono::steady_clock::now() + std::chrono::milliseconds(250)) {}

ProgressBar::~ProgressBar() { erase_status(); }

void ProgressBar::show(std::string_view label, std::optional<double> fraction) {
  if (!enabled_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + std::chrono::milliseconds(100);
  draw_status(fraction, {std::string(label)});
}

}  // namespace traindiff::inline base
