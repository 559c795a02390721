#include "recording/ranks.hpp"

#include <algorithm>
#include <cstdlib>
#include "base/text.hpp"

namespace traindiff::inline recording {
namespace {

bool is_set_to(const Settings& environment, const char* name, const std::string& value) {
  const auto found = environment.find(name);
  return found != environment.end() && found->second == value;
}

}  // namespace

std::optional<int> parse_rank(const char* text) {
  char* end = nullptr;
  const long rank = text != nullptr ? std::strtol(text, &end, 10) : -1;
  if (!is_rank(rank) || end == text || *end != '\0') return std::nullopt;
  return static_cast<int>(rank);
}

void Roster::add(const note::Rank& answer, const Manifest& launcher) {
  if (!is_rank(answer.rank) || launcher.marked) return;
  const auto* variables =
      std::find_if(kRankVariables.begin(), kRankVariables.end(),
                   [&](const RankVariables& each) { return answer.source == each.rank; });
  const bool from_framework = variables == kRankVariables.end();
  // Each task of `srun traindiff check` has a folder of its own, and may well train on its own.
  if (!from_framework && !launcher.shared &&
      is_set_to(launcher.environment, variables->rank, std::to_string(answer.rank)) &&
      is_set_to(launcher.environment, variables->world, std::to_string(answer.world))) {
    return;
  }
  present_[{from_framework, answer.source, static_cast<int>(answer.world)}].insert(
      static_cast<int>(answer.rank));
}

std::string Roster::absence() const {
  constexpr size_t kMostListed = 1U << 20U;
  const bool framework_knows = !present_.empty() && present_.rbegin()->first.from_framework;
  for (const auto& [job, present] : present_) {
    if (framework_knows && !job.from_framework) continue;
    std::vector<int> absent;
    for (int rank = 0; rank < job.world && absent.size() < kMostListed; ++rank) {
      if (!present.contains(rank)) absent.push_back(rank);
    }
    if (absent.empty()) continue;
    return ranks_phrase(absent) + " of " + std::to_string(job.world) +
           (absent.size() == 1 ? " is" : " are") +
           " missing; every node has to run `traindiff record` with the same --out, on a file "
           "system that they share";
  }
  return "";
}

}  // namespace traindiff::inline recording
