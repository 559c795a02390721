#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/notes.hpp"
#include "recording/manifest.hpp"

namespace traindiff::inline recording {

// How launchers of distributed jobs tell a process its rank, and the number of ranks.
struct RankVariables {
  const char* rank;
  const char* world;
};

// The innermost launcher comes first. The agent's settings.py has the same order.
inline constexpr auto kRankVariables = std::to_array<RankVariables>({
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    {"LOCAL_RANK", "LOCAL_WORLD_SIZE"},
});

constexpr bool is_rank(int64_t number) { return number >= 0 && number < 100'000'000; }

// Nothing for null, or for a text that is not a number that a rank could have.
std::optional<int> parse_rank(const char* text);

// The ranks that processes have answered to, in their `rank` notes.
class Roster {
 public:
  void add(const note::Rank& answer, const Manifest& launcher);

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

}  // namespace traindiff::inline recording
