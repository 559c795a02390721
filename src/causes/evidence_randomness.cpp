// Rules about values that enter from nowhere: generators, seeds and uninitialised memory.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "causes/causes.hpp"
#include "causes/evidence/evidence.hpp"

namespace traindiff {
namespace {

bool mentions(const std::string& source, std::initializer_list<std::string_view> words) {
  return std::any_of(words.begin(), words.end(),
                     [&](std::string_view word) { return source.find(word) != std::string::npos; });
}

// Whether the seeds moved between the runs as the clock did, in any unit and under a usual modulus.
bool follows_clock(const Note& a, const Note& b) {
  constexpr double kSlackSeconds = 1.5;
  const auto change = [&](const char* field) {
    return static_cast<double>(b.integer(field).value_or(0)) -
           static_cast<double>(a.integer(field).value_or(0));
  };
  for (const double per_second : {1.0, 1e3, 1e6}) {
    for (const double modulus : {0x1p31, 0x1p32, 0x1p63}) {
      const double error =
          std::remainder(change("value") - change("time_ns") * per_second / 1e9, modulus);
      if (std::abs(error) <= kSlackSeconds * per_second && a.integer("value") > 1000) return true;
    }
  }
  return false;
}

bool follows_pid(const Note& a, const Note& b) {
  const auto offset = [](const Note& note) {
    return static_cast<uint64_t>(note.integer("value").value_or(0)) -
           static_cast<uint64_t>(note.integer("pid").value_or(0));
  };
  return offset(a) == offset(b);
}

// Where a seed that changed came from, or "" if nothing says.
std::string_view seed_origin(const Note& a, const Note& b, const std::string& source) {
  if (mentions(source, {"time", "now("})) return "clock";
  if (mentions(source, {"getpid"}) || follows_pid(a, b)) return "pid";
  if (mentions(source, {"hash("})) return "hash-seed";
  if (follows_clock(a, b)) return "clock";
  return mentions(source, {"urandom", "secrets", "uuid", "SystemRandom"}) ? "os-entropy" : "";
}

std::map<std::string, std::vector<const Note*>> seeds_by_site(const Recording& recording) {
  std::map<std::string, std::vector<const Note*>> sites;
  for (const Note* note : recording.notes("seed"))
    sites[note->site() + (*note)["generator"]].push_back(note);
  return sites;
}

bool suspect_seeds(const Evidence& evidence, Suspects& suspects) {
  bool found = false;
  auto in_b = seeds_by_site(evidence.b);
  for (const auto& [site, seeds] : seeds_by_site(evidence.a)) {
    const std::vector<const Note*>& others = in_b[site];
    const auto same_value = [](const Note* left, const Note* right) {
      return (*left)["value"] == (*right)["value"];
    };
    // Workers seed themselves in any order.
    if (others.size() != seeds.size() ||
        std::is_permutation(seeds.begin(), seeds.end(), others.begin(), same_value))
      continue;
    const auto [left, right] =
        std::mismatch(seeds.begin(), seeds.end(), others.begin(), same_value);
    const Note& a = **left;
    const Note& b = **right;
    const std::string source =
        source_line(evidence.a, a["file"], static_cast<int>(a.integer("line").value_or(0)));
    const std::string_view origin = seed_origin(a, b, source);
    Cause cause = make_cause(
        origin.empty() ? "os-entropy" : origin,
        fmt::format("this line seeds a generator with {} in one run and {} in the other; {}",
                    a["value"], b["value"], evidence.symptom()));
    if (origin.empty()) cause.summary = kVaryingSeed;
    place_at(cause, a, evidence.a);
    suspects.push_back({evidence.looks_like_rounding() ? 45
                        : origin.empty()               ? 66
                                                       : 95,
                        std::move(cause)});
    found = true;
  }
  return found;
}

bool makes_weights(const std::string& generator) {
  return generator == "torch" || generator == "tensorflow";
}

int unseeded_strength(const Evidence& evidence, const Note& note) {
  const std::optional<int64_t> step = note.integer("step");
  if (step > evidence.step() || evidence.looks_like_rounding()) return 40;
  if (evidence.starts_differently()) return makes_weights(note["generator"]) ? 90 : 72;
  // Draws for the initial weights did no harm if those weights are equal.
  if (!step) return 50;
  return step == evidence.step() ? 87 : 70;
}

bool suspect_generators(const Evidence& evidence, Suspects& suspects) {
  bool found = false;
  for (const Note* note : evidence.a.notes("unseeded")) {
    if ((*note)["pinned"] == "true") continue;
    const std::optional<int64_t> step = note->integer("step");
    const std::string when =
        !step ? "it is drawn from before " + (note->site().empty() ? "the script" : note->site()) +
                    " seeds it"
        : !evidence.has_steps() ? "it is drawn from, and never seeded"
        : *step == 0            ? "it is drawn from before the first update, unseeded"
                                : fmt::format("it is first drawn from in step {}, unseeded", *step);
    const int strength = unseeded_strength(evidence, *note);
    Cause cause = make_cause("unseeded-rng",
                             step > evidence.step() ? when + ", after the runs have parted"
                                                    : when + "; " + evidence.symptom(),
                             (*note)["generator"]);
    const Note* origin = evidence.origin_of_first();
    if (strength == 90 && origin != nullptr) place_at(cause, *origin, evidence.a);
    suspects.push_back({strength, std::move(cause)});
    found |= strength == 90;
  }
  for (const Note* note : evidence.a.notes("entropy")) {
    Cause cause =
        make_cause("os-entropy", "this line takes a seed from the system; " + evidence.symptom(),
                   (*note)["source"]);
    place_at(cause, *note, evidence.a);
    suspects.push_back({evidence.looks_like_rounding() ? 30 : 80, std::move(cause)});
  }
  return found;
}

// No initialiser draws such numbers.
bool looks_like_garbage(const Deviation& deviation) {
  const auto odd = [](const std::string& text) {
    const double size = std::abs(std::strtod(text.c_str(), nullptr));
    return !std::isfinite(size) || size > 1e8 || (size != 0 && size < 1e-20);
  };
  return !(deviation.max_abs < 1e8) ||
         std::any_of(deviation.samples.begin(), deviation.samples.end(),
                     [&](const Sample& sample) { return odd(sample.a) || odd(sample.b); });
}

void suspect_memory(const Evidence& evidence, bool otherwise_explained, Suspects& suspects) {
  const Deviation* deviation = evidence.first_deviation();
  const bool garbage =
      deviation != nullptr && !evidence.looks_like_rounding() && looks_like_garbage(*deviation);
  const bool unexplained = evidence.starts_differently() && !otherwise_explained &&
                           evidence.differing(Kind::kGenerator) == nullptr;
  if (!garbage && !unexplained) return;
  // A native program shows no generator before its first step.
  const bool sees_generators = evidence.a.notes("native").empty();
  if (!garbage && !sees_generators) {
    Cause unseeded = make_cause("unseeded-rng", evidence.symptom() + ", with ordinary values");
    unseeded.summary = "the initial weights are drawn from a generator that has no fixed seed";
    unseeded.fix = "seed it first, as with traindiff_seed(0), pin_libtorch() or Traindiff.seed!()";
    suspects.push_back({70, std::move(unseeded)});
  }
  const Sample* sample = garbage && deviation->worst ? &*deviation->worst : nullptr;
  Cause cause = make_cause(
      "uninitialised-memory",
      evidence.symptom() +
          (sample != nullptr ? fmt::format(", with values that look like stale memory ({} vs {})",
                                           sample->a, sample->b)
           : sees_generators ? ", though the generators agree"
                             : ""));
  if (const Note* origin = evidence.origin_of_first();
      origin != nullptr && evidence.starts_differently()) {
    place_at(cause, *origin, evidence.a);
  }
  suspects.push_back({garbage && evidence.starts_differently() ? 97 : 65, std::move(cause)});
}

}  // namespace

void suspect_randomness(const Evidence& evidence, Suspects& suspects) {
  const bool seeds_differ = suspect_seeds(evidence, suspects);
  const bool weights_are_unseeded = suspect_generators(evidence, suspects);
  suspect_memory(evidence, seeds_differ || weights_are_unseeded, suspects);
}

}  // namespace traindiff
