#include "recorder/session.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/error.hpp"
#include "recorder/heap.hpp"
#include "tensor/nan_scan.hpp"

namespace traindiff::recorder {
namespace {

Entry entry_of(uint32_t id, const Declaration& tensor, Bytes bytes, Digest digest, Phase phase) {
  Entry entry{.id = id, .digest = digest};
  entry.has_nan = is_searched_for_nans(tensor, phase) && count_nans(tensor.dtype, bytes) > 0;
  if (has_value_in_log(tensor))
    std::memcpy(entry.value.emplace().data(), bytes.data(), bytes.size());
  return entry;
}

template <typename Number>
void divide(std::array<std::byte, 8>& value, double divisor) {
  store(value.data(), static_cast<Number>(load<Number>(value.data()) / divisor));
}

}  // namespace

bool is_searched_for_nans(const Declaration& tensor, Phase phase) {
  return tensor.kind == Kind::kLoss || tensor.kind == Kind::kOutput ||
         (phase != Phase::kUpdate && tensor.kind == Kind::kParameter);
}

bool has_value_in_log(const Declaration& tensor) {
  return (tensor.kind == Kind::kLoss || tensor.is_setting()) && tensor.byte_size() > 0 &&
         tensor.byte_size() <= 8;
}

Session::Session(fs::path recording)
    : recording_(std::move(recording)), plan_(Plan::load(recording_)) {
  if (plan_.stale_byte != 0) fill_new_memory(plan_.stale_byte);
}

LogWriter& Session::log() {
  if (!log_) {
    // The time sorts logs by age, and tells apart processes that got the same pid.
    const auto now = std::chrono::system_clock::now().time_since_epoch().count();
    log_.emplace(layout::logs(recording_) /
                 ("other-" + std::to_string(now) + "-" + std::to_string(::getpid()) + ".log"));
  }
  return *log_;
}

void Session::note(std::string_view json) { log().note(json); }

void Session::skip(const std::string& text) {
  if (skipped_.insert(text).second) note(json_of(note::Skipped{text}));
}

void Session::start_training(int rank, int world) {
  if (lane_ && lane_->place().is_passes && !finished_) end_passes();
  claim_lane(rank, world, /*is_passes=*/false);
}

void Session::start_passes(int rank, bool cannot_train) {
  if (!lane_) may_stop_ = cannot_train || plan_.passes_are_steps;
  claim_lane(rank, 1, /*is_passes=*/true);
}

// The agent keeps its ids, so the next log declares the same tensors in the same order.
void Session::end_passes() {
  discard(Phase::kUpdate);
  log().snapshot({.moment = moment_of(Phase::kFinal)});
  log().end();
  log_.reset();
  values_.reset();
  lane_.reset();
  may_stop_ = true;
  for (const Declaration& declaration : declarations_) log().declare(declaration);
}

void Session::add_evaluation(const std::string& model, uint64_t digest, uint64_t example) {
  Evaluations& own = evaluations_[model];
  own = {own.count + 1, own.sum + digest, example};
}

// A lone pass on one example may be for display. It is a bystander, with its input in its digest.
void Session::enter_evaluations(Phase phase) {
  if (phase == Phase::kInitial) return;
  for (const auto& [model, own] : std::exchange(evaluations_, {})) {
    const uint64_t example = own.count == 1 ? own.example : 0;
    const Entry entry{declare({model, Kind::kOutput, DType::kUInt8, {own.count, 0}, example != 0}),
                      {example, own.sum}};
    enter(phase, {&entry, 1}, {});
  }
}

void Session::claim_lane(int rank, int world, bool is_passes) {
  if (lane_ || finished_) return;
  lane_.emplace(recording_, rank, is_passes);
  if (lane_->stopped()) {  // An earlier process of this lane has fulfilled the plan.
    finished_ = true;
    return;
  }
  log().rename(layout::log(recording_, lane_->place()));
  values_.emplace(recording_, plan_, lane_->place(), world);
  last_commit_ = std::chrono::steady_clock::now();
}

uint32_t Session::declare(const Declaration& declaration) {
  std::string key = declaration.key();
  for (auto [known, end] = ids_.equal_range(key); known != end; ++known) {
    if (declarations_[known->second] == declaration) return known->second;
  }
  const auto id = static_cast<uint32_t>(declarations_.size());
  log().declare(declaration);
  declarations_.push_back(declaration);
  sizes_.push_back(declaration.byte_size());
  latest_.push_back({.id = id});
  const auto namesake = ids_.find(key);
  slots_.push_back(namesake == ids_.end() ? id : slots_[namesake->second]);
  ids_.emplace(std::move(key), id);
  return id;
}

Moment Session::moment_of(Phase phase) const {
  return {lane_->steps() + (phase == Phase::kUpdate ? 1 : 0), phase};
}

bool Session::is_dropped(Phase phase, uint32_t id) const {
  return phase == Phase::kUpdate && thins_step() && !outlasts_thinning(declarations_.at(id).kind);
}

void Session::observe(Phase phase, std::span<const Observation> observations) {
  if (finished_) return;
  std::vector<uint32_t> ids;
  std::vector<Bytes> buffers;
  ids.reserve(observations.size());
  buffers.reserve(observations.size());
  pending(phase).entries.resize(declarations_.size());
  for (const auto& [id, data] : observations) {
    if (is_dropped(phase, id)) continue;
    const uint64_t size = sizes_.at(id);
    if (data == nullptr && size > 0) {
      pending(phase).entries[slots_[id]] = latest_[id];
      continue;
    }
    ids.push_back(id);
    buffers.emplace_back(static_cast<const std::byte*>(data), size);
  }
  const std::vector<Digest> digests = digest_all(buffers);
  std::vector<Entry> entries;
  entries.reserve(ids.size());
  for (size_t i = 0; i < ids.size(); ++i)
    entries.push_back(entry_of(ids[i], declarations_[ids[i]], buffers[i], digests[i], phase));
  enter(phase, entries, [&](size_t i) { return borrowed_source(buffers[i]); });
}

void Session::observe_pieces(Phase phase, uint32_t id, const SourcePtr& bytes) {
  if (finished_ || is_dropped(phase, id)) return;
  const Declaration& tensor = declarations_.at(id);
  Entry entry{.id = id};
  PiecewiseDigest digest;
  for_each_piece(*bytes, [&](Bytes piece) {
    const bool had_nan = entry.has_nan;
    entry = entry_of(id, tensor, piece, {}, phase);
    entry.has_nan |= had_nan;
    digest.add(piece);
  });
  entry.digest = digest.digest();
  enter(phase, {&entry, 1}, [&](size_t) { return bytes; });
}

void Session::enter(Phase phase, std::span<const Entry> entries,
                    const ValueKeeper::SourceOf& source_of) {
  std::vector<std::optional<Entry>>& by_slot = pending(phase).entries;
  by_slot.resize(declarations_.size());
  for (const Entry& entry : entries) by_slot[slots_[entry.id]] = latest_[entry.id] = entry;
  if (!source_of || !values_->is_attentive(phase)) return;
  std::vector<SeenTensor> seen;
  std::set<uint32_t> slots;
  // Of a tensor that is observed twice, the snapshot keeps the last.
  for (size_t i = entries.size(); i-- > 0;) {
    const Entry& entry = entries[i];
    if (slots.insert(slots_[entry.id]).second) seen.push_back({&declarations_[entry.id], entry, i});
  }
  std::reverse(seen.begin(), seen.end());
  values_->offer(moment_of(phase), seen, source_of);
}

void Session::mark_frozen(uint32_t id) {
  if (values_ && values_->withhold(id)) note(json_of(note::Withheld{declarations_.at(id).name}));
}

const StartValues& Session::start_values() {
  if (!start_values_) start_values_.emplace(plan_.start);
  return *start_values_;
}

void Session::log_value(Declaration tensor, const void* data, int uncommitted_steps) {
  if (should_stop()) return;
  if (finished_) return skip(tensor.name + ", which is logged after the training has finished");
  tensor.kind = Kind::kActivation;
  tensor.name += "@" + std::to_string((is_training() ? steps() : 0) + uncommitted_steps);
  if (const int times = ++times_logged_[tensor.name]; times > 1) {
    tensor.name += "#" + std::to_string(times);
  }
  std::string bytes(tensor.byte_size(), '\0');
  if (!bytes.empty()) std::memcpy(bytes.data(), data, bytes.size());
  logged_.emplace_back(std::move(tensor), std::move(bytes));
}

void Session::skip_logged_values() {
  for (const auto& [tensor, bytes] : logged_) {
    skip(tensor.name.substr(0, tensor.name.rfind('@')) +
         ", which is logged by a process that does not train");
  }
}

void Session::observe_logged(Phase phase) {
  if (logged_.empty() || phase == Phase::kInitial) return;
  if (!is_training() && phase == Phase::kUpdate)
    return;  // They may be for a training's first step.
  std::vector<Observation> observations;
  observations.reserve(logged_.size());
  for (const auto& [tensor, bytes] : logged_)
    observations.push_back({declare(tensor), bytes.data()});
  observe(phase, observations);
  logged_.clear();
}

void Session::commit(Phase phase) {
  if (finished_) return;
  observe_logged(phase);
  enter_evaluations(phase);
  enter_due(phase);
  const auto now = std::chrono::steady_clock::now();
  const std::chrono::duration<double> elapsed = now - std::exchange(last_commit_, now);
  Snapshot snapshot{.moment = moment_of(phase), .seconds = elapsed.count()};
  snapshot.entries.reserve(pending(phase).entries.size());
  for (const std::optional<Entry>& entry : pending(phase).entries) {
    if (entry) snapshot.entries.push_back(*entry);
  }
  std::sort(snapshot.entries.begin(), snapshot.entries.end(),
            [](const Entry& left, const Entry& right) { return left.id < right.id; });
  unscale_losses(snapshot);
  log().snapshot(snapshot);

  if (phase == Phase::kFinal) {
    log().end();
    finished_ = true;
    return;
  }
  values_->commit(snapshot, declarations_);
  discard(phase);
  if (phase == Phase::kUpdate) lane_->count_step();
  if (!may_stop_) return;
  if (phase == Phase::kUpdate && std::exchange(plan_.stale_byte, 0) != 0) fill_new_memory({});
  if (phase == Phase::kUpdate && is_training() && ++updates_ == 2) keep_heap_between_steps();
  if ((values_->has_diverged() && plan_.stop_at_difference) ||
      (phase == Phase::kUpdate && values_->is_full()) ||
      (plan_.step_limit && lane_->steps() >= *plan_.step_limit)) {
    lane_->mark_stopped();
  }
}

// The digest stays that of the loss as it was differentiated, and people are shown the script's.
void Session::unscale_losses(Snapshot& snapshot) const {
  const auto scale =
      std::find_if(snapshot.entries.begin(), snapshot.entries.end(), [&](const Entry& entry) {
        return entry.value && declarations_[entry.id].name == kLossScale;
      });
  if (scale == snapshot.entries.end()) return;
  for (Entry& entry : snapshot.entries) {
    const Declaration& tensor = declarations_[entry.id];
    if (tensor.kind != Kind::kLoss || !entry.value) continue;
    const auto divisor = load<double>(scale->value->data());
    if (tensor.dtype == DType::kFloat32) divide<float>(*entry.value, divisor);
    if (tensor.dtype == DType::kFloat64) divide<double>(*entry.value, divisor);
  }
}

void Session::discard(Phase phase) {
  pending(phase).entries.clear();
  pending(phase).due.clear();
  if (values_) values_->discard(phase);
}

void Session::fail(std::string_view reason) noexcept {
  try {
    // A failure must have a place among the trainings, or the others would pass for the whole.
    claim_lane(0, 1, /*is_passes=*/false);
    log().failure(reason);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "traindiff: %s\n", error.what());
  }
  finished_ = true;
}

}  // namespace traindiff::recorder
