#include "commands/compare/align/alignment.hpp"

#include <algorithm>
#include <map>

#include "commands/compare/align/batches.hpp"
#include "commands/compare/inputs.hpp"

namespace traindiff::commands::parity {
namespace {

using Seeds = std::vector<note::Seeded>;

std::map<std::string, Seeds> seeds_by_generator(const Recording& run) {
  std::map<std::string, Seeds> seeds;
  for (const note::Seeded& seed : run.notes<note::Seeded>()) {
    if (seed.rank == 0) seeds[seed.generator].push_back(seed);
  }
  return seeds;
}

// Those of `seeds` whose values the others lack, such as a shuffle's beside the data's.
Seeds without(Seeds seeds, const Seeds& others) {
  std::erase_if(seeds, [&](const note::Seeded& seed) {
    return std::any_of(others.begin(), others.end(),
                       [&](const note::Seeded& other) { return other.value == seed.value; });
  });
  return seeds;
}

}  // namespace

request::Align seeds_for(const Recording& a, const Recording& b) {
  request::Align request;
  std::map<std::string, Seeds> of_a = seeds_by_generator(a);
  for (const auto& [generator, all] : seeds_by_generator(b)) {
    Seeds own = without(all, of_a[generator]);
    Seeds wanted = without(of_a[generator], all);
    if (own.size() != wanted.size() && all.size() == of_a[generator].size())
      std::tie(own, wanted) = std::pair(all, of_a[generator]);
    std::map<int64_t, int64_t> replaced;  // A trainer may give one seed again and again.
    for (size_t i = 0; i < own.size(); ++i) {
      if (i >= wanted.size() && !replaced.contains(own[i].value)) continue;
      const int64_t value = i < wanted.size() ? wanted[i].value : replaced.at(own[i].value);
      replaced.emplace(own[i].value, value);
      if (value == own[i].value) continue;
      request.own.push_back(own[i].key);
      request.wanted.push_back(value);
    }
  }
  return request;
}

bool repeats_its_order(const FullRun& run) {
  std::set<std::tuple<int64_t, int64_t, Words>> firsts;
  for (const note::Examples& batch : run.recording().notes<note::Examples>()) {
    if (batch.batch == 0 && batch.indices.size() > 1 && batch.indices.front() != "0" &&
        !firsts.emplace(batch.rank, batch.loader, batch.indices).second)
      return true;
  }
  return false;
}

Alignment::Alignment(SideLauncher& launcher, const FullRun& a, const FullRun& own_b)
    : launcher_(launcher), a_(a), own_b_(own_b), draws_(a, own_b) {
  const request::Align seeds = seeds_for(a.recording(), own_b.recording());
  launcher.standing(Side::kB).requests.remove(request::Align());
  launcher.standing(Side::kB).requests.add(seeds);
  given_.seeds = seeds.own.size();
  given_.order = write_order(launcher.given() / "order", a, own_b);
  given_.draws = draws_.write(launcher.given() / "draws", {});
}

bool Alignment::has_same_examples(const FullRun& b) const {
  if (!given_.order || given_.batches || a_.recording().has<note::RandomFetch>() ||
      b.recording().has<note::RandomFetch>())
    return false;
  // Other data sets would agree in nothing.
  const std::vector<note::Fetched> of_b = b.recording().notes<note::Fetched>();
  for (const note::Fetched& x : a_.recording().notes<note::Fetched>()) {
    const std::optional<compare::Values> values =
        x.step == 1 ? a_.read(1, Kind::kActivation, x.name) : std::nullopt;
    if (!values || compare::is_constant(*values)) continue;
    if (std::any_of(of_b.begin(), of_b.end(), [&](const note::Fetched& y) {
          return y.step == 1 && b.read(1, Kind::kActivation, y.name) == values;
        }))
      return true;
  }
  return false;
}

bool Alignment::improve(const Study& study) {
  const std::optional<BatchMismatch> mismatch = check_batches(study).first_mismatch;
  const bool is_random = a_.recording().has<note::RandomFetch>();
  const bool lacks_batches = mismatch && !has_same_examples(study.b) &&
                             (!mismatch->has_same_examples || is_random) &&
                             (mismatch->step == 1 || !repeats_its_order(study.b));
  if (lacks_batches && !std::exchange(has_tried_batches_, true)) {
    given_.batches = write_batches(launcher_.given() / "batches", a_, own_b_);
    may_be_partial_ =
        given_.batches && own_b_.is_pytorch() && !own_b_.recording().has<note::Fetched>();
    if (given_.batches) return true;
  }
  const auto& orders = study.tracks.example_orders;
  const bool is_reordered = std::any_of(orders.begin(), orders.end(), [](const auto& each) {
    return !std::is_sorted(each.second.begin(), each.second.end());
  });
  if (!is_reordered || given_.draws == 0 || std::exchange(has_reordered_, true)) return false;
  draws_.write(launcher_.given() / "draws", orders.begin()->second);
  return true;
}

}  // namespace traindiff::commands::parity
