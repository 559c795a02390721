#include "commands/bisect/samples.hpp"

#include "compare/runs/departure.hpp"

namespace traindiff::commands {

Samples::Samples(experiment::Trials& trials, const BisectSides& sides)
    : trials_(trials), sides_(sides) {
  if (sides.packages() == nullptr) return;
  trials.prepare_with([this](const launch::RunRequest& request) {
    sides_.packages()->environment().hold(mixture_for_(request).packages);
  });
}

Recording Samples::launch(const Mixture& mixture, const Launch& launch) {
  mixture_for_ = [mixture](const launch::RunRequest&) -> const Mixture& { return mixture; };
  launch::RunRequest request = trials_.request();
  request.setup = sides_.setup_for(mixture);
  request.setup.requests.add(request::VariableReads()).add(launch.requests);
  request.label = launch.purpose;
  if (launch.reference != nullptr) request.plan.reference = launch.reference->folder();
  if (launch.step_limit)
    request.plan.step_limit =
        std::min(*launch.step_limit, request.plan.step_limit.value_or(INT64_MAX));
  request.plan.stop_at_difference = launch.stops_at_difference;
  request.plan.store_final_values = launch.stores_values;
  return trials_.run(request);
}

Effect Samples::effect_of_new_run(const Mixture& mixture, const Launch& launch) {
  return effect_of(*launch.reference, this->launch(mixture, launch), launch.step_limit.has_value());
}

const Recording& Samples::whole(const Mixture& mixture, Launch launch) {
  launch.stops_at_difference = false;
  if (!whole_.contains(mixture)) whole_.emplace(mixture, this->launch(mixture, launch));
  return whole_.at(mixture);
}

Effect Samples::effect(const Mixture& mixture, const Launch& launch) {
  if (!launch.stops_at_difference || whole_.contains(mixture))
    return effect_of(*launch.reference, whole(mixture, launch));
  const std::pair key(mixture, launch.reference->folder());
  if (cut_.contains(key)) return cut_.at(key);
  Recording run = this->launch(mixture, launch);
  const Effect effect = cut_[key] = effect_of(*launch.reference, run);
  if (effect == Effect::kNone || !run.manifest().outcome.stopped)
    whole_.emplace(mixture, std::move(run));
  return effect;
}

Effect Samples::effect_of(const Recording& reference, const Recording& run, bool is_cut) {
  if (!run.defect().empty()) return Effect::kFailure;
  if (is_cut && run.manifest().outcome.stopped && run.steps() < reference.steps())
    return compare::parting_of(reference, run, true) ? Effect::kOtherBits : Effect::kNone;
  const auto [known, is_new] =
      effects_.try_emplace({reference.folder(), run.folder()}, Effect::kUnclear);
  const std::optional<uint64_t> departure =
      is_new ? compare::departure_of(reference, run, compare::Doubtful::kNoVerdict) : std::nullopt;
  if (!departure) return known->second;
  const bool is_seen = !departures_.emplace(reference.folder(), *departure).second;
  has_seen_repetition_ |= reference.folder() != run.folder() && (is_seen || *departure == 0);
  return known->second = *departure == 0 ? Effect::kNone : Effect::kOtherBits;
}

Report Samples::compare(const Comparer& comparer, const Mixture& a, const Mixture& b,
                        std::optional<int64_t> step_limit) {
  const launch::RunRequest usual = trials_.request();
  launch::RunRequest request = usual;
  request.setup = sides_.setup_for(b);
  request.plan.every = 1;
  if (!request.plan.step_limit) request.plan.step_limit = step_limit;
  // The same command, in words that tell the sides apart.
  std::vector<std::string> command_b = usual.command;
  command_b.insert(command_b.begin(), "env");
  mixture_for_ = [=](const launch::RunRequest& each) -> const Mixture& {
    return each.command == command_b ? b : a;
  };
  trials_.change_request(std::move(request));
  Report report = comparer(trials_, usual.command, command_b);
  trials_.change_request(usual);
  return report;
}

void Samples::forget() {
  whole_.clear();
  cut_.clear();
  has_seen_repetition_ = false;
}

}  // namespace traindiff::commands
