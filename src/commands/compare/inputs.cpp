#include "commands/compare/inputs.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace traindiff::commands::parity {
namespace {

using Batches = std::map<std::string, compare::Values>;

// Micro-batches, as "x" and "x#2", are joined. Scalars are counters, rates and fingerprints.
Batches batches_at(const FullRun& run, int64_t step) {
  Batches batches;
  for (const Declaration& tensor : run.tensors(step, Kind::kBatch)) {
    if (element_count(tensor.shape) <= run.ranks() || run.find(1, Kind::kBuffer, tensor.name))
      continue;
    if (const std::optional<compare::Values> values = run.read(step, Kind::kBatch, tensor.name)) {
      compare::Values& all = batches[tensor.name.substr(0, tensor.name.find('#'))];
      std::copy_if(values->begin(), values->end(), std::back_inserter(all),
                   [](double x) { return !std::isnan(x); });
    }
  }
  for (auto& [name, values] : batches) std::sort(values.begin(), values.end());
  return batches;
}

bool are_same(const compare::Values& a, const compare::Values& b) {
  return a.size() == b.size() && compare::relative_distance(a, b) <= 1e-5;
}

bool is_whole(const compare::Values& values) {
  return std::all_of(values.begin(), values.end(), [](double x) { return x == std::floor(x); });
}

// Whether the first layer that both sides showed saw the same data, however each had prepared it.
bool first_layer_agrees(const Study& study) {
  const std::vector<Track>& tracks = study.tracks.all;
  return study.measures.frames.size() > 1 && !tracks.empty() && is_of_layer(tracks.front().role) &&
         study.measure({1, 0}).is_present && study.measure({1, 0}).relative() < 1e-4;
}

}  // namespace

BatchCheck check_batches(const Study& study) {
  const Batches first_a = batches_at(study.a, 1);
  const Batches first_b = batches_at(study.b, 1);
  std::map<std::string, std::string> paired;
  BatchCheck check;
  for (const auto& [name, values] : first_a) {
    std::string alike;
    for (const auto& [other, its_values] : first_b) {
      if (are_same(values, its_values)) paired.emplace(name, other);
      const bool is_taken = std::any_of(
          first_a.begin(), first_a.end(),
          [&, &wanted = its_values](const auto& each) { return are_same(each.second, wanted); });
      if (values.size() == its_values.size() && is_whole(values) == is_whole(its_values) &&
          !is_taken)
        alike = other;
    }
    check.could_compare |= paired.contains(name) || !alike.empty();
    const bool is_prepared_otherwise =
        (name.starts_with("input") || alike.starts_with("input")) && first_layer_agrees(study);
    if (!paired.contains(name) && !alike.empty() && !is_prepared_otherwise &&
        !check.first_mismatch) {
      check.first_mismatch = {1, name, alike};
    }
  }
  for (int64_t step = 2; step <= study.measures.steps && !check.first_mismatch && !paired.empty();
       ++step) {
    const Batches of_a = batches_at(study.a, step);
    const Batches of_b = batches_at(study.b, step);
    for (const auto& [name, other] : paired) {
      if (of_a.contains(name) && of_b.contains(other) && !are_same(of_a.at(name), of_b.at(other))) {
        check.first_mismatch = {step, name, other};
        break;
      }
    }
  }
  return check;
}

std::optional<note::RandomOp> first_random_op(const FullRun& run) {
  return run.recording().first<note::RandomOp>();
}

bool follows_random_op(const Study& study, const Track& track) {
  const auto follows = [&](const FullRun& run, const std::string& name) {
    const auto random = first_random_op(run);
    if (!random || !is_of_layer(track.role)) return random.has_value();
    for (const Declaration& tensor : run.tensors(1, Kind::kActivation)) {
      if (tensor.name == name) return random->after.empty();
      if (tensor.name == random->after) return true;
    }
    return false;
  };
  return follows(study.a, track.link.a.front().name) || follows(study.b, track.link.b.front().name);
}

bool is_due_to_random_ops(const Study& study) {
  const std::optional<Position>& first = study.judgement.first_outside;
  if (!first || first->frame != 1) return false;
  const Track& track = study.track(*first);
  if (track.role > Role::kGradient) return false;
  if (is_of_layer(track.role) && study.measure(*first).relative() < 1e-3) return false;
  return follows_random_op(study, track);
}

}  // namespace traindiff::commands::parity
