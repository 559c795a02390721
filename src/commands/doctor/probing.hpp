#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "commands/doctor/child.hpp"
#include "commands/doctor/probe_plan.hpp"
#include "result/report.hpp"

namespace traindiff::commands {

// Starts one fresh process for a probe.
using ProbeLauncher = std::function<ChildOutput(const Probe&)>;

struct ProbeResult {
  enum class Outcome : uint8_t { kRepeats, kVaries, kSkipped, kFailed };
  friend constexpr auto spellings(Outcome) {
    return std::array{"repeats", "varies", "skipped", "failed"};
  }

  Outcome outcome = Outcome::kFailed;
  std::string reason;  // for the last two
  std::string claim;
  std::vector<std::string> choices;  // what the library chose
  int64_t runs = 0;
  std::set<std::string> hashes;

  bool has_run() const { return reason.empty(); }
};

ProbeResult run_probe(const Probe& probe, int processes, const ProbeLauncher& launch);

struct ProbeCounts {
  int repeat = 0;
  int vary = 0;
  int skipped = 0;
  int failed = 0;
};

// Runs them all, and gives `report` the table "probes" and what follows from it.
ProbeCounts add_probes(const std::vector<ProbeSeries>& plan, int processes,
                       const ProbeLauncher& launch, Report& report);

}  // namespace traindiff::commands
