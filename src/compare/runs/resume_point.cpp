#include "compare/runs/resume_point.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "recording/layout.hpp"

namespace traindiff::compare {
namespace {

using State = ResumePoint::State;

State state_of(const Snapshot& snapshot, const std::vector<Declaration>& declarations) {
  State state;
  for (const Entry& entry : snapshot.entries)
    state[declarations[entry.id].key()] = {declarations[entry.id], entry.digest};
  return state;
}

std::set<int64_t> resumes_of(const Chain& chain) {
  std::set<int64_t> steps;
  for (const Training* part : chain) {
    const int64_t step = part->first_step() + part->shift - chain.front()->first_step();
    if (step > 0 && part->updates > 0) steps.insert(step);
  }
  return steps;
}

void read_straight(ChainReader reader, ResumePoint& point) {
  std::map<std::string, Digest> generators;
  while (reader.advance()) {
    const auto [step, phase] = reader.aligned_moment();
    if (phase != Phase::kUpdate) continue;
    if (step == point.step) point.straight = state_of(reader.snapshot(), reader.declarations());
    for (const Entry& entry : reader.snapshot().entries) {
      const Declaration& tensor = reader.declarations()[entry.id];
      if (tensor.kind == Kind::kBatch) point.batches.emplace(entry.digest, step);
      if (tensor.kind != Kind::kGenerator || tensor.is_setting()) continue;
      if (std::exchange(generators[tensor.name], entry.digest) != entry.digest && step > point.step)
        point.next_draws.emplace(tensor.name, step);
    }
  }
}

void read_resumed(ChainReader reader, ResumePoint& point) {
  while (reader.advance()) {
    const auto [step, phase] = reader.aligned_moment();
    if (step != point.step || phase == Phase::kUpdate) continue;
    (phase == Phase::kFinal ? point.stopped : point.restored) =
        state_of(reader.snapshot(), reader.declarations());
    if (phase == Phase::kInitial) return;
  }
}

std::map<std::string, Digest> initial_parameters(const Training& training) {
  LogReader log(layout::log(training.folder, training.place));
  const std::optional<Snapshot> first = log.next();
  std::map<std::string, Digest> parameters;
  if (!first || first->moment.phase != Phase::kInitial) return parameters;
  for (const Entry& entry : first->entries) {
    const Declaration& tensor = log.declarations()[entry.id];
    if (tensor.kind == Kind::kParameter && !tensor.bystander)
      parameters[tensor.name] = entry.digest;
  }
  return parameters;
}

std::set<int64_t> steps_with(const std::map<std::string, Digest>& parameters, ChainReader reader) {
  std::set<int64_t> steps;
  while (!parameters.empty() && reader.advance()) {
    size_t equal = 0;
    for (const Entry& entry : reader.snapshot().entries) {
      const Declaration& tensor = reader.declarations()[entry.id];
      const auto wanted =
          tensor.kind == Kind::kParameter ? parameters.find(tensor.name) : parameters.end();
      if (wanted == parameters.end()) continue;
      if (wanted->second != entry.digest) break;
      ++equal;
    }
    if (equal == parameters.size()) steps.insert(reader.aligned_moment().step);
  }
  return steps;
}

}  // namespace

std::optional<ResumePoint> find_resume_point(const Recording& a, const Recording& b, int rank,
                                             int64_t step) {
  for (const ChainPair& pair : pair_chains(a, b)) {
    if (pair.a.empty() || pair.b.empty() || pair.a.front()->place.rank != rank) continue;
    const std::set<int64_t> in_a = resumes_of(pair.a);
    const std::set<int64_t> in_b = resumes_of(pair.b);
    std::vector<int64_t> in_one;
    std::set_symmetric_difference(in_a.begin(), in_a.end(), in_b.begin(), in_b.end(),
                                  std::back_inserter(in_one));
    std::erase_if(in_one, [&](int64_t resume) { return resume >= step; });
    if (in_one.empty()) continue;
    ResumePoint point{.step = in_one.back(), .is_in_b = in_b.contains(in_one.back())};
    read_straight(point.is_in_b ? ChainReader(a, pair.a) : ChainReader(b, pair.b), point);
    read_resumed(point.is_in_b ? ChainReader(b, pair.b) : ChainReader(a, pair.a), point);
    return point;
  }
  return std::nullopt;
}

Findings align_resumes(Recording& resumed, const Recording& straight) {
  Findings left_out;
  for (const ChainPair& pair : pair_chains(straight, resumed)) {
    // Where both go back, as to their best weights, the steps in between are part of the training.
    if (pair.a.empty() || !resumes_of(pair.a).empty()) continue;
    for (const Training* part : pair.b) {
      if (part->updates == 0 || pair.b.front()->first_step() != 0) continue;
      const int64_t expected = part->first_step() + part->shift;
      const std::set<int64_t> steps =
          steps_with(initial_parameters(*part), ChainReader(straight, pair.a));
      if (steps.empty() || steps.contains(expected)) continue;
      const auto after = expected == 0 ? steps.end() : steps.lower_bound(expected);
      // From step 0 it did not resume, and from the last it went beyond the straight run.
      const int64_t step = after == steps.begin() ? 0 : *std::prev(after);
      if (step == 0 || step == length_of(pair.a)) continue;
      resumed.resume_at(part->place, step);
      left_out.add(expected == 0 ? Finding(finding::ResumedFromA{step})
                                 : finding::StepsRedone{step + 1, expected});
    }
  }
  return left_out;
}

}  // namespace traindiff::compare
