#include "causes/evidence/tunings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"

namespace traindiff::causes {

bool has_tuned(const Recording& run, Tuner tuner) {
  const std::vector<note::Tuned> notes = run.notes<note::Tuned>();
  return std::any_of(notes.begin(), notes.end(),
                     [&](const note::Tuned& each) { return each.tuner == tuner; });
}

std::vector<OtherChoice> other_choices(const Recording& a, const Recording& b, Tuner tuner) {
  std::map<std::pair<std::string, std::string>, std::string> in_b;
  for (const note::Tuned& each : b.notes<note::Tuned>()) {
    if (each.tuner == tuner) in_b.try_emplace({each.kernel, each.problem}, each.choice);
  }
  std::vector<OtherChoice> choices;
  for (const note::Tuned& each : a.notes<note::Tuned>()) {
    if (each.tuner != tuner) continue;
    const auto other = in_b.extract({each.kernel, each.problem});
    if (other && other.mapped() != each.choice)
      choices.push_back({each.kernel, each.choice, other.mapped()});
  }
  return choices;
}

std::string choices_phrase(const std::vector<OtherChoice>& choices) {
  constexpr size_t kChoiceWidth = 100;
  const OtherChoice& first = choices.front();
  std::vector<std::string> others;
  for (const OtherChoice& each : choices) {
    if (each.kernel != first.kernel) add_once(others, each.kernel);
  }
  return fmt::format("for {}, one run chose {} and the other {}{}", first.kernel,
                     shortened(first.a, kChoiceWidth), shortened(first.b, kChoiceWidth),
                     others.empty() ? "" : "; the choices for " + listed(others) + " differ too");
}

}  // namespace traindiff::causes
