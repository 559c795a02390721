#include "recording/ranks.hpp"

#include <algorithm>
#include <cstdlib>

namespace traindiff {
namespace {

bool is_set_to(const Settings& environment, const char* name, const std::string& value) {
  const auto found = environment.find(name);
  return found != environment.end() && found->second == value;
}

}  // namespace

std::optional<int> parse_rank(const char* text) {
  constexpr long kMostRanks = 100'000'000;
  char* end = nullptr;
  const long rank = text != nullptr ? std::strtol(text, &end, 10) : -1;
  if (rank < 0 || rank >= kMostRanks || end == text || *end != '\0') return std::nullopt;
  return static_cast<int>(rank);
}

std::string ranks_phrase(std::vector<int> ranks) {
  constexpr size_t kMostSpans = 6;
  std::sort(ranks.begin(), ranks.end());
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  std::vector<std::string> spans;
  for (size_t first = 0; first < ranks.size();) {
    if (spans.size() == kMostSpans) {
      spans.push_back(std::to_string(ranks.size() - first) + " more");
      break;
    }
    size_t last = first;
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    if (last == first + 1) last = first;
    spans.push_back(std::to_string(ranks[first]) +
                    (last > first ? "-" + std::to_string(ranks[last]) : ""));
    first = last + 1;
  }
  std::string phrase = ranks.size() == 1 ? "rank " : "ranks ";
  for (size_t i = 0; i < spans.size(); ++i) {
    phrase += (i == 0 ? "" : i + 1 == spans.size() ? " and " : ", ") + spans[i];
  }
  return phrase;
}

void Roster::add(const Note& note, const Manifest& launcher) {
  const std::optional<int> rank = parse_rank(note["rank"].c_str());
  const std::optional<int> world = parse_rank(note["world"].c_str());
  if (!rank || !world || launcher.marked) return;
  const auto* variables =
      std::find_if(kRankVariables.begin(), kRankVariables.end(),
                   [&](const RankVariables& each) { return note["source"] == each.rank; });
  const bool from_framework = variables == kRankVariables.end();
  // Each task of `srun traindiff check` has a folder of its own, and may well train on its own.
  if (!from_framework && !launcher.shared &&
      is_set_to(launcher.environment, variables->rank, note["rank"]) &&
      is_set_to(launcher.environment, variables->world, note["world"])) {
    return;
  }
  present_[{from_framework, note["source"], *world}].insert(*rank);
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

}  // namespace traindiff
