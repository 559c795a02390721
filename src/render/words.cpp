#include "render/words.hpp"

#include <fmt/core.h>

#include <set>

#include "render/wording/areas.hpp"

namespace traindiff::render {

std::string words_for(const Finding& found) {
  for (const auto area :
       {words_about_runs, words_about_files, words_about_experiments, words_about_bisection,
        words_about_baselines, words_about_ports, words_about_passes, words_about_tools}) {
    if (std::optional<std::string> words = area(found)) return std::move(*words);
  }
  return "";
}

std::vector<std::string> words_for(const Findings& findings) {
  std::vector<std::string> texts;
  std::set<std::string> seen;
  for (const Finding& found : findings) {
    std::string text = words_for(found);
    if (seen.insert(text).second) texts.push_back(std::move(text));
  }
  return texts;
}

std::string headline_of(const Report& report) {
  if (!report.headline) return "";
  std::string text = words_for(report.headline);
  if (report.resumed_after)
    text = fmt::format("one run resumes after step {}, and {}", *report.resumed_after, text);
  if (report.verdict != Verdict::kIdentical) return text;
  for (const std::string& qualifier : words_for(report.qualifiers)) text += "; " + qualifier;
  return text;
}

std::string sentence_of(const Report& report) {
  return report.headline ? headline_of(report) : words_for(report.reason);
}

std::string further_reason(const Report& report) {
  return report.headline ? words_for(report.reason) : "";
}

std::string outcome_of(const Experiment& experiment) {
  switch (experiment.outcome) {
    case Experiment::Outcome::kCountedReruns:
      return fmt::format("{} of {} reruns differ", experiment.differing, experiment.runs - 1);
    case Experiment::Outcome::kCountedRuns:
      return fmt::format("{} of {} differ", experiment.differing, experiment.runs);
    case Experiment::Outcome::kAgrees:
      return experiment.runs == 1 ? "agrees" : "all agree";
    case Experiment::Outcome::kSame:
      return "same";
    case Experiment::Outcome::kDiffers:
      return "differs";
    case Experiment::Outcome::kFails:
      return "fails";
    case Experiment::Outcome::kTimesOut:
      return "times out";
    case Experiment::Outcome::kInconclusive:
      break;
  }
  return "inconclusive";
}

}  // namespace traindiff::render
