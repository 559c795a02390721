#include "cli/launch_options.hpp"

#include <fmt/core.h>

#include "base/byte_size.hpp"
#include "base/duration.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"

namespace traindiff::cli {

void LaunchOptions::declare_set(Arguments& arguments) {
  arguments.option("--set", "NAME=VALUE", assignments_,
                   "Set an environment variable or a framework switch, such as "
                   "torch.deterministic=warn; may be repeated");
}

void LaunchOptions::declare_timeout(Arguments& arguments) {
  arguments.option("--timeout", "TIME", timeout_,
                   "Stop any run that takes longer than this: 90, 90s, 5m or 2h");
}

void LaunchOptions::declare_ignore(Arguments& arguments) {
  arguments.option("--ignore", "GLOB", ignored_,
                   "Files that do not count toward the verdict; may be repeated");
}

void LaunchOptions::declare_storage(Arguments& arguments) {
  arguments.option("--disk", "SIZE", disk_,
                   "The most disk space to use for recordings, such as 500M (default: 4G)");
  arguments.option("--out", "DIR", out_, "Record into this new or empty folder");
}

void LaunchOptions::declare_setup(Arguments& arguments) {
  arguments.option(
      "--profile", "NAME|FILE", profile_,
      "The determinism settings to apply: none, standard, strict or a YAML file (default: " +
          profile_ + ")");
  arguments.option("--seed", "N", seed_, 0,
                   "Seed the global random generators with N plus the rank");
  declare_set(arguments);
}

void LaunchOptions::declare_limits(Arguments& arguments) {
  arguments.option("--steps", "N", steps_, 1, "Stop the command after N optimizer steps");
  declare_timeout(arguments);
}

void LaunchOptions::declare_launch(Arguments& arguments) {
  declare_setup(arguments);
  declare_limits(arguments);
  arguments.command(command_);
}

void LaunchOptions::declare_recording(Arguments& arguments) {
  declare_recording_options(arguments);
  arguments.command(command_);
}

void LaunchOptions::declare_recording_options(Arguments& arguments) {
  declare_setup(arguments);
  declare_limits(arguments);
  arguments.option("--artifacts", "GLOB", artifacts_,
                   "Files that a run must write, compared bit for bit; may be repeated");
  declare_ignore(arguments);
  arguments.option("--every", "N", every_, 1,
                   "Record all tensors only at every Nth step, and just the loss in between");
  arguments.option("--per-rank", "GLOB", per_rank_,
                   "Tensors whose names match are meant to differ between ranks; may be repeated");
  declare_storage(arguments);
}

void LaunchOptions::declare_keep(Arguments& arguments) {
  arguments.flag("--keep", keep_,
                 "Keep the files that the first run writes, instead of restoring them");
}

void LaunchOptions::declare_budget(Arguments& arguments) {
  arguments.option("--budget", "TIME", budget_,
                   "Stop after this long, such as 15m, and report what is known so far");
}

void LaunchOptions::declare_experiments(Arguments& arguments) {
  declare_budget(arguments);
  declare_keep(arguments);
  declare_recording(arguments);
}

void LaunchOptions::declare_replay(Arguments& arguments) {
  declare_set(arguments);
  declare_timeout(arguments);
  declare_ignore(arguments);
  declare_storage(arguments);
  declare_keep(arguments);
  arguments.command(command_, /*is_optional=*/true);
}

launch::Profile LaunchOptions::profile() const {
  if (seed_ > launch::kLargestSeed)
    throw Error(fmt::format("--seed is at most {}", launch::kLargestSeed));
  launch::Profile profile = launch::load_profile(profile_);
  if (seed_) profile.seed = seed_;
  return profile;
}

launch::Setup LaunchOptions::setup() const {
  return launch::resolve_setup(profile(), assignments_, launch::current_environment());
}

launch::RunRequest LaunchOptions::request() const {
  return {.command = command_,
          .setup = setup(),
          .plan = {.step_limit = steps_, .every = every_.value_or(1)},
          .artifacts = artifacts_,
          .ignored = ignored_,
          .timeout = parse_duration("--timeout", timeout_),
          .disk = disk_ ? parse_byte_size("--disk", *disk_) : workspace::kUsualDisk,
          .per_rank = per_rank_,
          .options = portable_options()};
}

std::vector<std::string> LaunchOptions::portable_options() const {
  std::vector<std::string> words;
  if (seed_) words.insert(words.end(), {"--seed", std::to_string(*seed_)});
  if (steps_) words.insert(words.end(), {"--steps", std::to_string(*steps_)});
  if (disk_) words.insert(words.end(), {"--disk", *disk_});
  for (const auto& [name, values] : {std::pair("--set", &assignments_),
                                     {"--artifacts", &artifacts_},
                                     {"--ignore", &ignored_},
                                     {"--per-rank", &per_rank_}}) {
    for (const std::string& value : *values) words.insert(words.end(), {name, value});
  }
  return words;
}

Report LaunchOptions::try_out(std::vector<std::string> command, const Work& work) const {
  launch::RunRequest first = request();
  first.command = std::move(command);
  return try_out(std::move(first), work);
}

Report LaunchOptions::try_out(launch::RunRequest first, const Work& work) const {
  const std::optional<double> budget = parse_duration("--budget", budget_);
  experiment::Clock clock;
  experiment::Trials trials(std::move(first), out_, keep_, clock);
  trials.set_budget(budget);
  Report report = work(trials);
  trials.finish(report);
  return report;
}

int run_count(int64_t runs) { return static_cast<int>(std::min<int64_t>(runs, 1'000'000)); }

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) tell("warning: " + warning);
}

int shell_status(const Outcome& outcome) {
  if (outcome.timed_out) return 124;
  if (!outcome.waited_for.empty()) return 2;
  if (outcome.stopped) return 0;
  return outcome.signal != 0 ? 128 + outcome.signal : outcome.exit_code;
}

}  // namespace traindiff::cli
