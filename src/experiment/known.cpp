#include "experiment/known.hpp"

#include <fmt/core.h>

namespace traindiff::experiment {

std::string known_from(const Report& report) {
  std::string text = "the runs differ";
  if (report.first_divergence && report.first_divergence->step)
    text += fmt::format(" from step {}", *report.first_divergence->step);
  if (report.causes.empty()) return text;
  const Cause& best = report.causes.front();
  text += fmt::format("; {}: {}", best.proved ? "proved" : "likely", best.summary);
  if (best.line > 0 && best.cell == 0) text += fmt::format(" ({}:{})", best.file, best.line);
  if (report.causes.size() > 1) text += fmt::format(", and {} more", report.causes.size() - 1);
  return text;
}

}  // namespace traindiff::experiment
