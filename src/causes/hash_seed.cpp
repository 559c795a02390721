// Python salts the hashes of strings anew in each process.
#include <fmt/core.h>

#include "causes/definition.hpp"
#include "causes/evidence/seeds.hpp"
#include "causes/locators/place.hpp"
#include "causes/locators/statements.hpp"

namespace traindiff::causes {
namespace {

using What = note::Unordered::What;

void suspect(const Evidence& evidence, Suspects& suspects) {
  suspect_seeds(evidence, SeedOrigin::kHash, new_cause(CauseId::kHashSeed), suspects);
  if (!hashes_vary(evidence.a)) return;
  for (const auto& code : unordered_code(evidence.a, {What::kSet, What::kHash})) {
    const std::string seen =
        fmt::format("this line {}, and PYTHONHASHSEED was not set when Python started",
                    code.what == What::kHash ? "calls hash()" : "iterates over a set");
    suspects.push_back(
        {Tier::kPossible,
         placed(new_cause(CauseId::kHashSeed, evidence.with_symptom(seen)), code.at, evidence.a)});
  }
}

void fix_hashes(launch::Setup& setup, bool is_varied) {
  setup.set("PYTHONHASHSEED", is_varied ? "1" : "0");
  setup.requests.add(request::Shake());
}

std::vector<CausePin> pins(const FirstRuns& runs) {
  if (!runs.has_python()) return {};
  return {{.pin = {"hash seed fixed", experiment::Reach::kHashes, fix_hashes},
           .cause = new_cause(CauseId::kHashSeed),
           .locate = locate_by_varied_pin}};
}

RequestList trace_statements(const Cause&, int64_t step) {
  return RequestList().add(request::Statements{step});
}

void locate_replayed(Cause& cause, const Replayed& replayed) {
  if (replayed.traced.size() == 2) place_at_origin(cause, replayed.traced[0], replayed.traced[1]);
}

}  // namespace

Definition define_hash_seed() {
  return {.summary =
              "the result depends on Python's string hashes, which change with each process and "
              "reorder sets",
          .fix = "sorted(the_set)  # or start the command with PYTHONHASHSEED=0",
          .suspect = suspect,
          .pins = pins,
          .by_replay = ByReplay{.source = note::Chance::Source::kHashes,
                                .trace = trace_statements,
                                .traced_runs = 2,
                                .locate = locate_replayed}};
}

}  // namespace traindiff::causes
