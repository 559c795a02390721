// Rules about things done in another order: sums, sets, listings, threads and workers.
#include <fmt/core.h>

#include "causes/causes.hpp"
#include "causes/evidence/evidence.hpp"

namespace traindiff {
namespace {

void suspect_kernels(const Evidence& evidence, Suspects& suspects) {
  const std::string threads = evidence.switch_in_effect("torch.threads");
  if (!evidence.looks_like_rounding() || threads == "1" || evidence.on_gpu()) return;
  const std::string mode = evidence.switch_in_effect("torch.deterministic");
  std::string text = evidence.symptom();
  if (evidence.first_deviation() != nullptr) text += ", by no more than rounding";
  if (!threads.empty()) {
    text += fmt::format("; PyTorch ran on {} threads with deterministic mode {}", threads, mode);
  }
  Cause cause = make_cause("parallel-kernel", text);
  if (mode == "on" || threads.empty()) cause.fix = "run with one thread, as --profile strict does";
  suspects.push_back({mode == "on" ? 42 : threads.empty() ? 56 : 85, std::move(cause)});
}

void suspect_parameter_order(const Evidence& evidence, Suspects& suspects) {
  const std::vector<const Note*> in_a = evidence.a.notes("order");
  const std::vector<const Note*> in_b = evidence.b.notes("order");
  for (size_t i = 0; i < std::min(in_a.size(), in_b.size()); ++i) {
    if ((*in_a[i])["digest"] == (*in_b[i])["digest"]) continue;
    suspects.push_back(
        {evidence.looks_like_rounding() ? 93 : 62,
         make_cause("address-order", "the optimizer holds the same parameters in another order; " +
                                         evidence.symptom())});
  }
}

void suspect_races(const Evidence& evidence, Suspects& suspects) {
  const bool reordered = evidence.same_batches_in_another_order();
  for (const Note* note : evidence.a.notes("concurrency")) {
    const bool unordered = (*note)["what"] == "unordered results";
    Cause cause = make_cause(
        "race",
        fmt::format(
            "this line {} {}; {}", unordered ? "asks for" : "starts", (*note)["what"],
            reordered ? "both runs had the same batches, in another order" : evidence.symptom()));
    place_at(cause, *note, evidence.a);
    if (cause.source.find("DataLoader") != std::string::npos)
      cause.fix = "DataLoader(..., in_order=True)";
    const int strength = unordered                        ? (reordered ? 94 : 82)
                         : (*note)["what"] == "a process" ? 32
                                                          : 68;
    suspects.push_back(
        {evidence.starts_differently() ? strength - 20 : strength, std::move(cause)});
  }
}

// Orders that Python does not promise, which the agent found in the text of the script.
void suspect_unordered_code(const Evidence& evidence, Suspects& suspects) {
  const Settings& environment = evidence.a.manifest().environment;
  const auto hash_seed = environment.find("PYTHONHASHSEED");
  const bool hashes_vary = hash_seed == environment.end() || hash_seed->second == "random";
  for (const Note* note : evidence.a.notes("unordered")) {
    const std::string& what = (*note)["what"];
    const bool of_objects = what == "objects" || what == "id" || (what == "set" && !hashes_vary);
    if (what == "hash" && !hashes_vary) continue;
    const char* id = what == "listing" ? "directory-order"
                     : of_objects      ? "address-order"
                                       : "hash-seed";
    const char* act = what == "listing" ? "lists a folder without sorting it"
                      : what == "hash"  ? "calls hash(), and PYTHONHASHSEED was not set at start"
                      : what == "id"    ? "uses id()"
                      : of_objects      ? "goes through a set"
                                   : "goes through a set, and PYTHONHASHSEED was not set at start";
    Cause cause = make_cause(id, fmt::format("this line {}; {}", act, evidence.symptom()));
    place_at(cause, *note, evidence.a);
    for (Suspect& other : suspects) {
      if (other.cause.id == id && other.cause.file.empty())
        place_at(other.cause, *note, evidence.a);
    }
    suspects.push_back({what == "listing" || what == "id" ? 46 : 64, std::move(cause)});
  }
}

}  // namespace

void suspect_ordering(const Evidence& evidence, Suspects& suspects) {
  suspect_kernels(evidence, suspects);
  suspect_parameter_order(evidence, suspects);
  suspect_races(evidence, suspects);
  suspect_unordered_code(evidence, suspects);
}

}  // namespace traindiff
