#include "experiment/process_replays.hpp"

namespace traindiff::experiment {

static_assert(ReplayLaboratory::kEnd == compare::kAtTheEnd);

size_t ProcessReplays::add(Recording run, bool is_cut) {
  runs_.push_back({std::move(run), is_cut});
  return runs_.size() - 1;
}

ProcessLaboratory::Special ProcessReplays::special_for(const Order& order) {
  ProcessLaboratory::Special special{
      .step_limit = laboratory_.limit_for(order.through),
      .label = order.gifts.empty() ? "unchanged" : "replaying an earlier run's values"};
  if (order.expected) special.reference = &recording(*order.expected);
  if (order.gifts.empty()) return special;
  // Under equal hashes, addresses would repeat too, and an order of objects with them.
  special.requests.add(request::Replay()).add(request::Shake());
  for (const Gift& gift : order.gifts) {
    Run& donor = runs_.at(gift.donor);
    if (!donor.tapes) donor.tapes.emplace(donor.recording);
    special.made_up_times.push_back(static_cast<double>(donor.recording.manifest().started_ns) /
                                    1e9);
    for (const size_t line : gift.lines) {
      for (const note::Chance& key : lines_.at(line)) special.given.add(*donor.tapes, key);
    }
  }
  return special;
}

std::optional<size_t> ProcessReplays::run(const Order& order) {
  ProcessLaboratory::Special special = special_for(order);
  if (before_run) before_run(order, special);
  Recording made = laboratory_.run(special);
  if (made.manifest().outcome.failed()) return std::nullopt;
  if (after_run) after_run(order, made);
  const bool is_cut = made.manifest().outcome.stopped && made.steps() == special.step_limit;
  return add(std::move(made), is_cut);
}

std::optional<int64_t> ProcessReplays::parting(size_t left, size_t right) {
  const auto [known, is_new] = partings_.try_emplace({left, right});
  if (is_new) {
    known->second =
        compare::parting_of(recording(left), recording(right), !is_whole(left) || !is_whole(right));
  }
  return known->second;
}

}  // namespace traindiff::experiment
