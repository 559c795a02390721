// The time of day, or the time that has passed, is used as a seed or in a schedule.
#include <fmt/core.h>

#include <algorithm>

#include "causes/definition.hpp"
#include "causes/evidence/seeds.hpp"
#include "causes/locators/place.hpp"
#include "causes/locators/source_lines.hpp"
#include "causes/native_pins.hpp"

namespace traindiff::causes {
namespace {

using Lines = SourceLines::Lines;

// How far the agent moves the clock to vary it, to the hour: see its clock.py.
constexpr double kOtherTime = 400 * 86400 + 3600;

constexpr auto kSource = note::Chance::Source::kClock;

void word_as_duration(Cause& cause) {
  cause.summary = "the result depends on elapsed time";
  cause.fix = "progress = step / total_steps  # count steps instead of seconds";
}

void suspect(const Evidence& evidence, Suspects& suspects) {
  suspect_seeds(evidence, SeedOrigin::kClock, new_cause(CauseId::kClock), suspects);
  suspect_seeding_lines(evidence, kSource, new_cause(CauseId::kClock), "the current time",
                        suspects);
  // A line that times every step for a log has been read since the first. The agent may count a
  // step only once the next has begun.
  for (const note::Chance& line : evidence.changed_chance(kSource)) {
    if (evidence.first() == nullptr || line.step < 1 || line.step > evidence.step() - 1 ||
        line.step < evidence.step() - 2)
      continue;
    Cause cause = new_cause(CauseId::kClock,
                            evidence.with_symptom(fmt::format(
                                "this line first reads the clock in step {}", evidence.step())));
    word_as_duration(cause);
    suspects.push_back({Tier::kPossible, placed(cause, line.at, evidence.a)});
  }
}

// A duration takes two readings, and the one that ends it says more.
void locate_replayed(Cause& cause, const Replayed& replayed) {
  const std::vector<note::Chance>& lines = replayed.lines;
  const auto seeding =
      std::find_if(lines.begin(), lines.end(), [](auto& it) { return it.names_seed; });
  const note::Chance& first = seeding == lines.end() ? lines.front() : *seeding;
  const bool is_timer =
      first.detail != "time" && Tapes(replayed.evidence.a).count_of(first.key) > 1;
  if (seeding != lines.end() || (lines.size() == 1 && !is_timer))
    return confirm_at(cause, first.at, replayed.evidence.a);
  const auto last = std::max_element(lines.begin(), lines.end(), [](auto& left, auto& right) {
    return std::pair(left.step, left.at.line) < std::pair(right.step, right.at.line);
  });
  confirm_at(cause, last->at, replayed.evidence.a);
  word_as_duration(cause);
}

void locate_duration(Cause& cause, SourceLines& lines) {
  lines.follow(following<request::Clock>("pace"));
  // The reading that ends a duration says more.
  const std::vector<note::Source> latest_first(lines.all().rbegin(), lines.all().rend());
  const note::Source* line = lines.first_that_matters(latest_first);
  if (line == nullptr) return;
  lines.confirm(cause, *line);
  word_as_duration(cause);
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
  const CausePin native = native_pin(request::Native::Source::kClock, CauseId::kClock, runs);
  if (!runs.has_python()) return {native};
  const auto apply = [second = runs.first.manifest().started_ns / 1'000'000'000](
                         launch::Setup& setup, bool) {
    setup.requests.add(request::Clock{second});
    const auto start = static_cast<double>(second);
    setup.made_up_times.insert(setup.made_up_times.end(),
                               {start, start + kOtherTime, start - kOtherTime - 3600});
  };
  return {{.pin = {"clock fixed", experiment::Reach::kOneSource, apply},
           .cause = new_cause(CauseId::kClock),
           .locate = locate,
           .repeats_names = true},
          native};
}

}  // namespace

Definition define_clock() {
  return {.summary = "the result depends on the current time",
          .fix = "seed = 0  # use a constant instead of the time",
          .suspect = suspect,
          .pins = pins,
          .by_replay = ByReplay{.source = kSource, .locate = locate_replayed}};
}

}  // namespace traindiff::causes
