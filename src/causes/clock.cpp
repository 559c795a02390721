// The time of day, or the time that has passed, is used as a seed or in a schedule.
#include "causes/definition.hpp"
#include "causes/evidence/seeds.hpp"
#include "causes/locators/source_lines.hpp"

namespace traindiff::causes {
namespace {

using Lines = SourceLines::Lines;

// How far the agent moves the clock to vary it, to the hour: see its clock.py.
constexpr double kOtherTime = 400 * 86400 + 3600;

void suspect(const Evidence& evidence, Suspects& suspects) {
  suspect_seeds(evidence, SeedOrigin::kClock, new_cause(CauseId::kClock), suspects);
}

void locate_duration(Cause& cause, SourceLines& lines) {
  lines.follow(following<request::Clock>("pace"));
  // The reading that ends a duration says more.
  const std::vector<note::Source> latest_first(lines.all().rbegin(), lines.all().rend());
  const note::Source* line = lines.first_that_matters(latest_first);
  if (line == nullptr) return;
  lines.confirm(cause, *line);
  cause.summary = "the time that has passed reaches the training";
  cause.fix = "progress = step / total_steps  # count steps, in place of seconds";
}

// The test of a time limit matters too, once it reads a later time than its start did. Unlike a
// seed, it does not when it reads an earlier one.
const note::Source& past_time_limits(const note::Source& first, SourceLines& lines) {
  const Lines all = lines.all();
  if (&first == &all.front() || &first == &all.back()) return first;
  for (const note::Source* line = &first; line != nullptr;) {
    lines.follow(following<request::Clock>("earlier"));
    if (lines.matters({line, 1})) return *line;
    lines.follow(following<request::Clock>());
    line = lines.first_that_matters(all.subspan(line - all.data() + 1));
  }
  return first;
}

void locate(Cause& cause, const NeededPin& needed) {
  SourceLines lines(needed, following<request::Clock>());
  if (lines.all().empty()) return;
  const std::optional<uint64_t> all_varied = lines.departure_with(lines.all());
  // A shift of every reading cancels out of a duration.
  if (all_varied == 0U) return locate_duration(cause, lines);
  if (const note::Source* line = lines.first_that_matters(lines.all(), all_varied > 0U))
    lines.confirm(cause, past_time_limits(*line, lines));
}

std::vector<CausePin> pins(const FirstRuns& runs) {
  if (!runs.has_python()) return {};
  const auto apply = [second = runs.first.manifest().started_ns / 1'000'000'000](
                         launch::Setup& setup, bool) {
    setup.requests.add(request::Clock{second});
    const auto start = static_cast<double>(second);
    setup.made_up_times = {start, start + kOtherTime, start - kOtherTime - 3600};
  };
  return {{.pin = {"clock fixed", experiment::Reach::kOneSource, apply},
           .cause = new_cause(CauseId::kClock),
           .locate = locate,
           .repeats_names = true}};
}

}  // namespace

Definition define_clock() {
  return {.summary = "the clock reaches the training",
          .fix = "seed = 0  # a constant, in place of the time",
          .suspect = suspect,
          .pins = pins};
}

}  // namespace traindiff::causes
