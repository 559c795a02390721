#include "commands/doctor/doctor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/installation.hpp"
#include "base/progress.hpp"
#include "base/text.hpp"
#include "commands/doctor/advice.hpp"
#include "commands/doctor/probing.hpp"
#include "launch/process/interrupt.hpp"
#include "launch/process/process.hpp"
#include "launch/settings/knobs.hpp"
#include "launch/settings/secrets.hpp"

namespace traindiff::commands {
namespace {

std::vector<std::string> chosen_topics(const std::vector<std::string>& words) {
  std::vector<std::string> known(kProbeTopics.begin(), kProbeTopics.end());
  if (words.empty()) return known;
  std::vector<std::string> topics = split(joined(words, ","), ',');
  std::erase(topics, "none");
  for (const std::string& topic : topics) {
    if (std::count(known.begin(), known.end(), topic) > 0) continue;
    throw Error(fmt::format("--probe takes {} or none, not '{}'", joined(known, ", "), topic));
  }
  return topics;
}

ResultTable pairs_table(const char* key, const char* title, const char* first, const char* second) {
  return {.key = key, .title = title, .columns = {{"name", first}, {"value", second}}};
}

std::string gpu_text(const launch::Gpu& gpu) {
  std::vector<std::string> parts = {gpu.model};
  if (!gpu.capability.empty()) parts.push_back("capability " + gpu.capability);
  if (gpu.sms) parts.push_back(counted(*gpu.sms, "SM"));
  if (gpu.memory > 0) parts.push_back(grouped(gpu.memory >> 20U) + " MiB");
  return joined(parts, ", ");
}

ResultTable machine_table(const Surroundings& here) {
  ResultTable table = pairs_table("machine", "Machine", "machine", "");
  const auto add = [&](const std::string& name, const std::string& value) {
    if (!value.empty()) table.rows.push_back({{name, value}});
  };
  for (const auto& [name, value] : here.machine) {
    if (!name.starts_with("gpu") || here.gpus.driver.empty()) add(name, value);
  }
  add("address randomisation", launch::can_fix_addresses() ? "" : "cannot be turned off");
  const launch::GpuInventory& inventory = here.gpus;
  if (!inventory.driver.empty()) {
    add("gpu driver", fmt::format("{}, for CUDA up to {}.{}", inventory.driver,
                                  inventory.cuda / 1000, inventory.cuda % 1000 / 10));
  }
  for (size_t i = 0; i < inventory.gpus.size(); ++i) {
    add(fmt::format("gpu {}", i), gpu_text(inventory.gpus[i]));
    add(fmt::format("gpu {} uuid", i), inventory.gpus[i].uuid);
  }
  if (here.fact("gpu").empty()) {
    add("gpu", here.fact("gpu driver").empty() ? "none: no NVIDIA driver was found" : "none");
  }
  return table;
}

ResultTable software_table(const Surroundings& here) {
  ResultTable table = pairs_table("software", "Software", "software", "version");
  for (const auto& [name, version] : here.packages) {
    table.rows.push_back(
        {{name, version}, !name.starts_with("nvidia-") || !here.gpus.gpus.empty()});
  }
  if (here.python.empty()) table.rows.push_back({{"python", "none was found"}});
  return table;
}

// The knobs that are set, and those for threads even where they are not.
ResultTable settings_table(const Surroundings& here) {
  ResultTable table = pairs_table("settings", "Settings", "setting", "value");
  for (const launch::Knob& knob : launch::all_knobs()) {
    const std::optional<std::string> value = here.variable(knob.name);
    if (value) {
      table.rows.push_back({{knob.name, launch::storable_value(knob.name, *value)}});
    } else if (knob.name == "OMP_NUM_THREADS" || knob.name == "MKL_NUM_THREADS" ||
               knob.name == "OPENBLAS_NUM_THREADS" || knob.name == "PJRT_NPROC") {
      table.rows.push_back({{knob.name, "unset"}});
    }
  }
  return table;
}

// Why the GPU probes cannot run, or "".
std::string try_a_gpu(const Surroundings& here, const fs::path& runtime,
                      const ProbeLauncher& launch, Report& report) {
  const fs::path program = runtime / "traindiff-cuda-probe";
  if (std::error_code ignored; !fs::exists(program, ignored)) {
    return here.fact("gpu").empty()
               ? "no NVIDIA GPU was found"
               : "traindiff was built without its CUDA module, which needs nvcc";
  }
  const ProbeResult result =
      run_probe({.name = "device", .command = {program, "device"}}, 1, launch);
  if (result.has_run()) report.notes.add(finding::ProbedGpu{joined(result.choices, "")});
  return result.outcome == ProbeResult::Outcome::kFailed ? "CUDA did not start: " + result.reason
                                                         : result.reason;
}

ProbeCounts run_probes(const Surroundings& here, const std::vector<std::string>& topics,
                       int processes, Report& report) {
  LaunchProgress progress;
  const ProbeLauncher launch = [&](const Probe& probe) {
    progress.tally().know(report.warnings.empty() ? ""
                                                  : counted(report.warnings.size(), "warning"));
    progress.begin(probe.name);
    Settings environment = here.environment;
    for (const auto& [name, value] : probe.variables) {
      environment[name] = value;
      if (value.empty()) environment.erase(name);
    }
    ++report.launches;
    ChildOutput output = run_child(probe.command, environment);
    progress.end();
    return output;
  };
  const fs::path runtime = runtime_file("libtraindiff.so").parent_path();
  const bool wants_gpu = std::any_of(topics.begin(), topics.end(),
                                     [](const std::string& topic) { return topic != "cpu"; });
  progress.tally().estimate("looking for a GPU", 1);
  std::vector<ProbeSeries> plan =
      plan_probes(here, runtime, wants_gpu ? try_a_gpu(here, runtime, launch, report) : "");
  size_t probes = 0;
  for (ProbeSeries& series : plan) {
    if (std::count(topics.begin(), topics.end(), series.topic) == 0) {
      series.obstacle = "left out by --probe";
    }
    if (series.obstacle.empty()) probes += series.probes.size();
  }
  // A probe that turns out not to apply is launched only once.
  progress.tally().estimate("probing", static_cast<int>(probes) * processes);
  return add_probes(plan, processes, launch, report);
}

}  // namespace

Report doctor(const DoctorOptions& options) {
  const std::vector<std::string> topics = chosen_topics(options.topics);
  launch::catch_interrupts();
  const Surroundings here = look_around(options.python);
  Report report{.verdict = Verdict::kNone,
                .tables = {machine_table(here), software_table(here), settings_table(here)}};
  const std::vector<Advice> advice = advice_for(here);
  for (const Advice& each : advice)
    report.warnings.add(finding::Advised{each.kind, each.problem, each.advice});
  const ProbeCounts probes = run_probes(here, topics, options.processes, report);
  report.headline = finding::DoctorTally{advice.size(),  probes.repeat, probes.vary,
                                         probes.skipped, probes.failed, !here.fact("gpu").empty()};
  return report;
}

}  // namespace traindiff::commands
