#include "commands/compare/inputs.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace traindiff::commands::parity {
namespace {

// With fewer, two batches could hold the same values by chance.
constexpr size_t kTellingValues = 8;

// The sorted values of one tensor over a step's micro-batches and ranks.
struct Batch {
  std::string name;
  Shape shape;  // of one part
  double tolerance = 0;
  compare::Values all;
  compare::Values distinct;  // without the parts that an earlier rank has too
};
using Batches = std::vector<Batch>;

// Scalars are counters, rates and fingerprints.
Batches batches_at(const FullRun& run, int64_t step) {
  Batches batches;
  for (const Declaration& tensor : run.tensors(step, Kind::kBatch)) {
    if (element_count(tensor.shape) <= run.ranks() || run.find(1, Kind::kBuffer, tensor.name))
      continue;
    const std::string name = tensor.name.substr(0, tensor.name.find('#'));
    auto batch = std::find_if(batches.begin(), batches.end(),
                              [&](const Batch& each) { return each.name == name; });
    if (batch == batches.end())
      batch = batches.insert(
          batch, {name, tensor.shape, std::max(1e-5, compare::epsilon_of(tensor.dtype))});
    std::set<Digest> digests;
    for (const int rank : run.rank_numbers()) {
      const compare::Sighting* seen = run.sighting(rank, step, Kind::kBatch, tensor.name);
      if (seen == nullptr) continue;
      compare::Values values = run.values_of(*seen);
      std::erase_if(values, [](double x) { return std::isnan(x); });
      batch->all.insert(batch->all.end(), values.begin(), values.end());
      if (digests.insert(seen->entry.digest).second)
        batch->distinct.insert(batch->distinct.end(), values.begin(), values.end());
    }
  }
  for (Batch& batch : batches) {
    std::sort(batch.all.begin(), batch.all.end());
    std::sort(batch.distinct.begin(), batch.distinct.end());
  }
  return batches;
}

bool is_whole(const compare::Values& values) {
  return std::all_of(values.begin(), values.end(), [](double x) { return x == std::floor(x); });
}

// One side may pad more than the other.
bool are_same(const compare::Values& a, const compare::Values& b, double tolerance) {
  if (a.size() == b.size()) return compare::relative_distance(a, b) <= tolerance;
  compare::Values extra;
  std::set_symmetric_difference(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(extra));
  return compare::is_constant(extra) && !compare::is_constant(a) && !compare::is_constant(b);
}

bool are_same(const Batch& a, const Batch& b) {
  const double tolerance = std::max(a.tolerance, b.tolerance);
  return are_same(a.all, b.all, tolerance) || are_same(a.distinct, b.distinct, tolerance);
}

bool are_alike(const Batch& a, const Batch& b) {
  return (a.all.size() == b.all.size() || a.distinct.size() == b.distinct.size()) &&
         is_whole(a.all) == is_whole(b.all);
}

const Batch* named(const Batches& batches, const std::string& name) {
  const auto found = std::find_if(batches.begin(), batches.end(),
                                  [&](const Batch& each) { return each.name == name; });
  return found == batches.end() ? nullptr : &*found;
}

bool has_same_examples(const Batches& of_a, const Batches& of_b) {
  return std::any_of(of_a.begin(), of_a.end(), [&](const Batch& x) {
    return x.shape.size() > 1 && std::set(x.all.begin(), x.all.end()).size() >= kTellingValues &&
           std::any_of(of_b.begin(), of_b.end(), [&](const Batch& y) { return are_same(x, y); });
  });
}

std::map<int, int64_t> shares_by(const FullRun& run, Kind kind,
                                 const std::vector<std::string>& names) {
  std::map<std::vector<Digest>, int64_t> numbers;
  std::map<int, int64_t> shares;
  for (const int rank : run.rank_numbers()) {
    std::vector<Digest> digests;
    for (const std::string& name : names) {
      if (const compare::Sighting* seen = run.sighting(rank, 1, kind, name))
        digests.push_back(seen->entry.digest);
    }
    shares[rank] = numbers.emplace(std::move(digests), std::ssize(numbers)).first->second;
  }
  return shares;
}

// Whether the first layer that both sides showed saw the same data, however each had prepared it.
bool first_layer_agrees(const Study& study) {
  const std::vector<Track>& tracks = study.tracks.all;
  return study.measures.frames.size() > 1 && !tracks.empty() && is_of_layer(tracks.front().role) &&
         study.measure({1, 0}).is_present &&
         study.measure({1, 0}).relative() < std::max(1e-4, tracks.front().epsilon);
}

}  // namespace

BatchCheck check_batches(const Study& study) {
  const Batches first_a = batches_at(study.a, 1);
  const Batches first_b = batches_at(study.b, 1);
  std::map<std::string, std::string> paired;
  BatchCheck check;
  for (const Batch& x : first_a) {
    std::string alike;
    for (const Batch& y : first_b) {
      if (are_same(x, y) && (!paired.contains(x.name) || y.name == x.name)) paired[x.name] = y.name;
      const bool is_taken = std::any_of(first_a.begin(), first_a.end(),
                                        [&](const Batch& each) { return are_same(each, y); });
      if (are_alike(x, y) && !is_taken && alike != x.name) alike = y.name;
    }
    check.could_compare |= paired.contains(x.name) || !alike.empty();
    const bool is_prepared_otherwise =
        (x.name.starts_with("input") || alike.starts_with("input")) && first_layer_agrees(study);
    if (!paired.contains(x.name) && !alike.empty() && !is_prepared_otherwise &&
        !check.first_mismatch)
      check.first_mismatch = {1, x.name, alike, has_same_examples(first_a, first_b)};
  }
  // Batches of other sizes, or of other sequences.
  if (!check.first_mismatch && !first_a.empty() && !first_b.empty() && !first_layer_agrees(study)) {
    const Batch& x = first_a.front();
    const Batch& y = first_b.front();
    if (!paired.contains(x.name) && x.name == y.name && x.shape.size() == y.shape.size() &&
        !has_same_examples(first_a, first_b))
      check = {true, BatchMismatch{1, x.name, y.name}};
  }
  for (int64_t step = 2; step <= study.measures.steps && !check.first_mismatch && !paired.empty();
       ++step) {
    const Batches of_a = batches_at(study.a, step);
    const Batches of_b = batches_at(study.b, step);
    for (const auto& [name, other] : paired) {
      const Batch* x = named(of_a, name);
      const Batch* y = named(of_b, other);
      if (x == nullptr || y == nullptr || are_same(*x, *y)) continue;
      check.first_mismatch = {step, name, other, has_same_examples(of_a, of_b)};
      break;
    }
  }
  return check;
}

std::map<int, int64_t> data_shares(const FullRun& run) {
  std::vector<std::string> names;
  for (const Declaration& tensor : run.tensors(1, Kind::kBatch)) names.push_back(tensor.name);
  return shares_by(run, Kind::kBatch, names);
}

std::map<int, int64_t> loader_shares(const FullRun& run) {
  std::vector<std::string> names;
  for (const note::Fetched& field : run.recording().notes<note::Fetched>()) {
    if (field.step == 1) add_once(names, field.name);
  }
  return names.empty() ? data_shares(run) : shares_by(run, Kind::kActivation, names);
}

std::optional<note::RandomOp> first_random_op(const FullRun& run) {
  return run.recording().first<note::RandomOp>();
}

bool drew_same_numbers(const Study& study) {
  std::vector<Declaration> generators = study.a.tensors(1, Kind::kGenerator);
  std::erase_if(generators, [](const Declaration& each) {
    return each.is_setting() || each.name == "python" || each.name == "numpy";
  });
  return !generators.empty() &&
         std::all_of(generators.begin(), generators.end(), [&](const Declaration& each) {
           return study.a.digest(1, each.kind, each.name) ==
                  study.b.digest(1, each.kind, each.name);
         });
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
