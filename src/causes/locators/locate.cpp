#include "causes/locators/locate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "base/text.hpp"
#include "causes/causes.hpp"
#include "causes/locators/op_trace.hpp"
#include "causes/locators/statement_trace.hpp"
#include "compare/runs/recording_divergence.hpp"
#include "workspace/saved_files.hpp"

namespace traindiff {
namespace {

using Special = ProcessLaboratory::Special;

// The step at which runs part under `pins`; nothing where only their files or ends differ.
std::optional<int64_t> divergent_step(ProcessLaboratory& laboratory, PinSet pins) {
  const ProcessLaboratory::Series& series = laboratory.series(pins);
  if (!series.differing) return std::nullopt;
  const RecordingDivergence divergence = find_divergence(*series.reference, *series.differing);
  if (divergence.first.empty() || divergence.first.front().either().moment.phase == Phase::kFinal) {
    return std::nullopt;
  }
  return divergence.first.front().first_step;
}

// With every source pinned, runs are repeatable, so one run tells whether a group of lines counts.
class SourceProbe {
 public:
  SourceProbe(Pin pin, PinSet pins, ProcessLaboratory& laboratory)
      : laboratory_(laboratory), special_{.pins = pins, .label = "finding the line"} {
    const PinFacts& facts = facts_of(pin);
    special_.words = {
        fmt::format("{}={}", facts.cause == "unseeded-rng" ? "draws" : "probe", facts.source)};
  }

  void place(Cause& cause) {
    const Recording reference = laboratory_.run(special_);
    if (!reference.defect().empty()) return;
    std::vector<const Note*> lines;
    for (const Note* note : reference.notes("source")) {
      const auto same = [&](const Note* known) { return (*known)["site"] == (*note)["site"]; };
      if (std::none_of(lines.begin(), lines.end(), same)) lines.push_back(note);
    }
    if (lines.empty()) return;
    const auto all_varied = cause.id == "clock" ? departure_with(lines, reference) : std::nullopt;
    // A shift of every reading cancels out of a duration.
    if (all_varied == 0U) return place_duration(cause, lines, reference);
    const Note* line = first_that_matters(lines, /*seen_to_matter=*/all_varied > 0U, reference);
    if (line == nullptr) return;
    if (cause.id == "clock") line = past_time_limits(line, lines, reference);
    confirm_at(cause, *line, reference);
    if (cause.id == "os-entropy" && cause.summary != kVaryingSeed)
      cause.fix = make_cause(cause.id, "", (*line)["detail"]).fix;
  }

 private:
  using Lines = std::span<const Note* const>;

  void place_duration(Cause& cause, std::vector<const Note*> lines, const Recording& reference) {
    special_.words = {"probe=pace"};
    std::reverse(lines.begin(), lines.end());  // The reading that ends a duration says more.
    const Note* line = first_that_matters(lines, /*seen_to_matter=*/false, reference);
    if (line == nullptr) return;
    confirm_at(cause, *line, reference);
    cause.summary = "the time that has passed reaches the training";
    cause.fix = "progress = step / total_steps  # count steps, in place of seconds";
  }

  // The test of a time limit matters too, once it reads a later time than its start did. Unlike a
  // seed, it does not when it reads an earlier one.
  const Note* past_time_limits(const Note* first, Lines lines, const Recording& reference) {
    if (first == lines.front() || first == lines.back()) return first;
    for (const Note* line = first; line != nullptr;) {
      const auto later = std::exchange(special_.words, {"probe=earlier"});
      if (matters({&line, 1}, reference)) return line;
      special_.words = later;
      lines = {std::find(lines.begin(), lines.end(), line) + 1, lines.end()};
      if (lines.empty()) break;
      line = first_that_matters(lines, /*seen_to_matter=*/false, reference);
    }
    return first;
  }

  const Note* first_that_matters(Lines suspects, bool seen_to_matter, const Recording& reference) {
    while (suspects.size() > 1) {
      const Lines half = suspects.first(suspects.size() / 2);
      seen_to_matter = matters(half, reference);
      suspects = seen_to_matter ? half : suspects.subspan(half.size());
    }
    return seen_to_matter || matters(suspects, reference) ? suspects.front() : nullptr;
  }

  bool matters(Lines lines, const Recording& reference) {
    return departure_with(lines, reference) > 0U;
  }

  // Nothing if the command fails when these lines vary.
  std::optional<uint64_t> departure_with(Lines lines, const Recording& reference) {
    std::vector<std::string> sites;
    for (const Note* line : lines) sites.push_back((*line)["site"]);
    Special varied = special_;
    varied.words.push_back("vary=" + joined(sites, ","));
    varied.reference = &reference;
    return laboratory_.departure(reference, laboratory_.run(varied));
  }

  ProcessLaboratory& laboratory_;
  Special special_;
};

bool place_by_statements(Cause& cause, Special special, PinSet varied, std::optional<int64_t> step,
                         ProcessLaboratory& laboratory) {
  // Another order need not show in the very same step.
  constexpr int64_t kStepsBeyond = 10;
  constexpr int kAttempts = 3;
  special.words = {fmt::format("statements={}", step.value_or(0))};
  special.label = "tracing statements";
  if (step) special.step_limit = *step + kStepsBeyond;
  const Recording reference = laboratory.run(special);
  special.varied = varied;
  special.reference = &reference;
  for (int attempt = 1; attempt <= kAttempts; ++attempt) {
    const Recording other = laboratory.run(special);
    if (laboratory.departure(reference, other) == 0U && varied == 0 && attempt < kAttempts)
      continue;
    const Note* origin = first_origin(reference, other);
    if (origin != nullptr) confirm_at(cause, *origin, reference);
    return origin != nullptr;
  }
  return false;
}

bool place_by_ops(Cause& cause, PinSet pins, ProcessLaboratory& laboratory) {
  const int64_t step = divergent_step(laboratory, pins).value_or(1);
  const Special special{.pins = pins,
                        .words = {fmt::format("ops={}", step)},
                        .step_limit = std::max<int64_t>(step, 1),
                        .label = "repeating each op"};
  const bool is_placed = place_at_varying_op(cause, laboratory.run(special), step);
  cause.line_confirmed = is_placed;
  return is_placed;
}

bool place_at_unordered_results(Cause& cause, const Recording& run) {
  std::vector<const Note*> notes = run.notes("concurrency");
  std::erase_if(notes, [](const Note* note) { return (*note)["what"] != "unordered results"; });
  if (notes.empty() || notes.front()->site() != notes.back()->site()) return false;
  place_at(cause, *notes.front(), run);
  return true;
}

// The line that asks for a created file; or else the one that reads it, or that writes it.
void place_at_file(Cause& cause, PinSet released, ProcessLaboratory& laboratory) {
  const ProcessLaboratory::Series& series = laboratory.series(released);
  if (!series.differing) return;
  const Recording asking =
      laboratory.run({.pins = released, .words = {"asking"}, .label = "finding the line"});
  std::set<fs::path> created;
  for (const Note* write : series.reference->notes("write")) created.insert((*write)["path"]);
  for (const SavedFile& file : saved_files_of(*series.reference))
    created.insert(fs::absolute(file.name));
  for (const auto& [run, type] :
       {std::pair(&asking, "asked"), {&*series.differing, "read"}, {&*series.reference, "write"}}) {
    std::vector<const Note*> notes = run->notes(type);
    // An output folder is asked for too, but it is files that are read back.
    std::stable_partition(notes.begin(), notes.end(), [&](const Note* note) {
      const auto next = created.upper_bound((*note)["path"]);
      return next == created.end() || !is_within(*next, (*note)["path"]);
    });
    for (const Note* note : notes) {
      const fs::path path = (*note)["path"];
      if (!created.contains(path) || note->site().empty()) continue;
      const std::string name = path.lexically_proximate(fs::current_path());
      place_at(cause, *note, *run);
      cause.summary = fmt::format("{}, which one run leaves, changes the next", name);
      cause.fix = fmt::format(
          "rm -r {}  # between runs; or make the script do the same with and without it",
          shell_quoted(name));
      return;
    }
  }
}

}  // namespace

void locate(Cause& cause, Pin pin, PinSet sufficient, ProcessLaboratory& laboratory) {
  const PinSet released = sufficient & ~bit(pin);
  const std::optional<int64_t> step = divergent_step(laboratory, released);
  switch (facts_of(pin).locator) {
    case Locator::kProbe:
      SourceProbe(pin, sufficient, laboratory).place(cause);
      break;
    case Locator::kFile:
      place_at_file(cause, released, laboratory);
      break;
    case Locator::kOps:
      // Under PyTorch's autograd, statements would only lead to the update.
      if (!place_by_ops(cause, released, laboratory) && pin != Pin::kKernels) {
        place_by_statements(cause, {.pins = released}, 0, step, laboratory);
      }
      break;
    case Locator::kStatements:
      if (pin != Pin::kOrdered) {
        place_by_statements(cause, {.pins = sufficient}, bit(pin), step, laboratory);
      } else if (!place_at_unordered_results(cause, *laboratory.series(0).reference)) {
        place_by_statements(cause, {.pins = released}, 0, step, laboratory);
      }
      break;
    case Locator::kNone:
      break;
  }
}

void locate_remaining(Cause& cause, PinSet pins, ProcessLaboratory& laboratory) {
  place_by_statements(cause, {.pins = pins}, 0, divergent_step(laboratory, pins), laboratory);
}

}  // namespace traindiff
