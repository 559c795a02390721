// Memory is read before it is written.
#include <fmt/core.h>

#include "causes/definition.hpp"
#include "causes/evidence/seeds.hpp"
#include "causes/locators/place.hpp"
#include "causes/locators/source_lines.hpp"
#include "causes/locators/statements.hpp"

namespace traindiff::causes {
namespace {

// As floats of any width these are finite and near 1, so neither vanishes in a sum.
constexpr int kFillByte = 0x3F;
constexpr int kOtherFillByte = 0x3E;

void suspect(const Evidence& evidence, Suspects& suspects) {
  const bool is_stale = evidence.looks_like_stale_memory();
  // A native program's generators cannot be seen to agree, so only the values can point here.
  const bool is_native = evidence.a.has<note::Native>();
  if (!is_stale && (is_native || !start_is_unexplained(evidence))) return;
  Cause cause = new_cause(CauseId::kUninitialisedMemory, evidence.symptom());
  if (is_stale && evidence.first_deviation()->worst) {
    const Sample& worst = *evidence.first_deviation()->worst;
    cause.evidence += fmt::format(", with values that look like uninitialised memory ({} vs {})",
                                  worst.a, worst.b);
  } else if (!is_native) {
    cause.evidence += ", although the random generators agree";
  }
  if (evidence.starts_differently()) place_at(cause, evidence.origin_of_first(), evidence.a);
  suspects.push_back({is_stale && evidence.starts_differently() ? Tier::kObserved : Tier::kPossible,
                      std::move(cause)});
}

void fill(launch::Setup& setup, bool is_varied) {
  const int byte = is_varied ? kOtherFillByte : kFillByte;
  // glibc fills with the complement, and not at all from its per-thread cache.
  const std::string tunables = setup.environment()["GLIBC_TUNABLES"];
  setup.set("MALLOC_PERTURB_", std::to_string(0xFF ^ byte));
  setup.set("GLIBC_TUNABLES",
            tunables + (tunables.empty() ? "" : ":") + "glibc.malloc.tcache_count=0");
  setup.set("torch.fill_uninitialized", "off");
  setup.requests.add(request::Fill{byte});
}

// One pattern that repeats may only have steadied something else. A second must repeat too, and
// give another result.
bool compare_patterns(Cause& cause, const NeededPin& needed) {
  if (!needed.is_proved) return false;
  experiment::ProcessLaboratory& laboratory = needed.laboratory;
  experiment::ProcessLaboratory::Special other{.pins = needed.sufficient,
                                               .varied = needed.pin,
                                               .label = "new memory filled with a second pattern"};
  const Recording first = laboratory.run(other);
  other.reference = &first;
  const bool repeats = laboratory.departure(first, laboratory.run(other)) == 0U;
  const bool differs =
      laboratory.departure(*laboratory.series(needed.sufficient).reference, first) > 0U;
  cause.evidence += !repeats ? "; but with a second fill pattern the reruns differ"
                    : differs
                        ? "; with a second fill pattern the reruns agree on a different result"
                        : "; but a second fill pattern gives the same result";
  return repeats && differs;
}

// Memory that a library takes for itself shows only in what its call gives.
void locate(Cause& cause, const NeededPin& needed) {
  if (place_at_source(cause, needed, following<request::Fill>()) || !cause.file.empty() ||
      !needed.laboratory.series(0).reference->has<note::Python>())
    return;
  locate_by_varied_pin(cause, needed);
  if (cause.line_confirmed)
    cause.fix = "this call leaves part of its result unwritten; pass it an initialised output";
}

std::vector<CausePin> pins(const FirstRuns&) {
  // A fill slows every allocation, which its fix does not.
  return {{.pin = {"new memory filled with a pattern", experiment::Reach::kMemory, fill},
           .cause = new_cause(CauseId::kUninitialisedMemory),
           .locate = locate,
           .confirm = compare_patterns,
           .timing = Timing::kNothing}};
}

}  // namespace

Definition define_uninitialised_memory() {
  return {.summary = "the result depends on uninitialised memory",
          .fix = "zeros(...)  # instead of empty(...) or Tensor(...); or set every element first",
          .suspect = suspect,
          .pins = pins};
}

}  // namespace traindiff::causes
