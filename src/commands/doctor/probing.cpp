#include "commands/doctor/probing.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"

namespace traindiff::commands {
namespace {

// Takes in one process's answer, as probes/probe.hpp describes it. False if there is none.
bool take_answer(const ChildOutput& output, ProbeResult& result) {
  for (const std::string& line : output.lines) {
    const std::vector<std::string> fields = split(line, '\t');
    if (fields.size() == 2 && fields[0] == "skipped" && !fields[1].empty()) {
      result = {.outcome = ProbeResult::Outcome::kSkipped, .reason = fields[1]};
      return true;
    }
    if (fields.size() != 4 || fields[0] != "result" || trimmed(fields[3]).empty()) continue;
    if (!fields[1].empty()) result.claim = fields[1];
    if (!fields[2].empty()) add_once(result.choices, fields[2]);
    for (const std::string& hash : split(trimmed(fields[3]), ' ')) {
      result.hashes.insert(hash);
      ++result.runs;
    }
    return true;
  }
  return false;
}

class Tabulator {
 public:
  Tabulator(int processes, const ProbeLauncher& launch, Report& report)
      : processes_(processes), launch_(launch), report_(report) {}

  void add(const ProbeSeries& series) {
    if (!series.obstacle.empty()) {
      counts_.skipped += static_cast<int>(series.probes.size());
      return add_row(series, "",
                     {.outcome = ProbeResult::Outcome::kSkipped, .reason = series.obstacle}, "");
    }
    std::vector<std::string> steady;  // the hashes of the probes that repeat
    for (const Probe& probe : series.probes) {
      const ProbeResult result = run_probe(probe, processes_, launch_);
      std::string bits;
      if (result.outcome == ProbeResult::Outcome::kRepeats) {
        add_once(steady, *result.hashes.begin());
        const auto found = std::find(steady.begin(), steady.end(), *result.hashes.begin());
        bits = static_cast<char>('A' + (found - steady.begin()));
      }
      add_row(series, probe.name, result, bits);
      judge(series.name + ": " + probe.name, result);
    }
    if (steady.size() > 1) sensitive_[series.varied].push_back(series.name);
  }

  ProbeCounts finish() {
    for (const auto& [varied, names] : sensitive_) {
      report_.notes.add(finding::SensitiveProbes{names, varied});
    }
    for (const auto& [reason, names] : skipped_) {
      report_.skipped.add(finding::SkippedProbes{names, reason});
    }
    report_.tables.push_back(std::move(table_));
    return counts_;
  }

 private:
  void add_row(const ProbeSeries& series, const std::string& name, const ProbeResult& result,
               const std::string& bits) {
    const std::string full_name = name.empty() ? series.name : series.name + ": " + name;
    const auto count = [&](int64_t number) {
      return result.has_run() ? ResultTable::Cell(number) : ResultTable::Cell();
    };
    table_.rows.push_back(
        {{full_name, result.claim, spelling(result.outcome), count(result.runs),
          count(static_cast<int64_t>(result.hashes.size())), bits, joined(result.choices, "; ")}});
    if (result.outcome == ProbeResult::Outcome::kSkipped)
      skipped_[result.reason].push_back(full_name);
  }

  void judge(const std::string& name, const ProbeResult& result) {
    if (result.outcome == ProbeResult::Outcome::kSkipped) {
      ++counts_.skipped;
    } else if (result.outcome == ProbeResult::Outcome::kFailed) {
      ++counts_.failed;
      report_.warnings.add(finding::ProbeFailed{name, result.reason});
    } else if (result.outcome == ProbeResult::Outcome::kVaries) {
      ++counts_.vary;
      if (result.claim != kMustRepeat) return;
      report_.warnings.add(finding::ProbeVaries{name, result.hashes.size(), result.runs});
    } else {
      ++counts_.repeat;
      if (result.claim != kMustVary) return;
      report_.warnings.add(finding::ProbeDidNotVary{name});
    }
  }

  int processes_;
  const ProbeLauncher& launch_;
  Report& report_;
  ProbeCounts counts_;
  std::map<std::string, std::vector<std::string>> skipped_;    // by reason
  std::map<std::string, std::vector<std::string>> sensitive_;  // by what was varied
  ResultTable table_{.key = "probes",
                     .title = "Probes",
                     .columns = {{"probe", "probe"},
                                 {"claimed", "expected"},
                                 {"result", "observed"},
                                 {"runs", "runs"},
                                 {"distinct", "distinct results"},
                                 {"bits", "result id"},
                                 {"choice", "chosen"}}};
};

}  // namespace

ProbeResult run_probe(const Probe& probe, int processes, const ProbeLauncher& launch) {
  ProbeResult result{.claim = probe.claim};
  for (int process = 0; process < processes && result.has_run(); ++process) {
    const ChildOutput output = launch(probe);
    if (!output.failure.empty())
      return {.outcome = ProbeResult::Outcome::kFailed, .reason = output.failure};
    if (!take_answer(output, result))
      return {.outcome = ProbeResult::Outcome::kFailed, .reason = "it gave no result"};
  }
  if (result.has_run())
    result.outcome =
        result.hashes.size() == 1 ? ProbeResult::Outcome::kRepeats : ProbeResult::Outcome::kVaries;
  return result;
}

ProbeCounts add_probes(const std::vector<ProbeSeries>& plan, int processes,
                       const ProbeLauncher& launch, Report& report) {
  Tabulator tabulator(processes, launch, report);
  for (const ProbeSeries& series : plan) tabulator.add(series);
  return tabulator.finish();
}

}  // namespace traindiff::commands
