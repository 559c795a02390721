#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "recording/manifest.hpp"
#include "recording/note.hpp"

namespace traindiff {

// How launchers of distributed jobs tell a process its rank, and the number of ranks.
struct RankVariables {
  const char* rank;
  const char* world;
};

// The innermost launcher comes first. python/traindiff/settings.py has the same order.
inline constexpr auto kRankVariables = std::to_array<RankVariables>({
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    {"LOCAL_RANK", "LOCAL_WORLD_SIZE"},
});

// Nothing for null, or for a text that is not a number that a rank could have.
std::optional<int> parse_rank(const char* text);

// "rank 2", "ranks 0, 1 and 3", "ranks 0-61, 63 and 70-511".
std::string ranks_phrase(std::vector<int> ranks);

// The ranks that processes have answered to, in their `rank` notes.
class Roster {
 public:
  void add(const Note& note, const Manifest& launcher);

  // Which ranks of the job left nothing in the recording, or "".
  std::string absence() const;

 private:
  struct Job {
    bool from_framework;  // which knows better than the environment
    std::string source;
    int world;

    auto operator<=>(const Job&) const = default;
  };

  std::map<Job, std::set<int>> present_;
};

}  // namespace traindiff
