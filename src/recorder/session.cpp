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

// The first difference is shown for one tensor, so its values need not all be kept.
constexpr uint64_t kDivergenceValueBytes = 512U << 20U;

Entry entry_of(uint32_t id, const Declaration& tensor, Bytes bytes, Digest digest, Phase phase) {
  Entry entry{.id = id, .digest = digest};
  const bool is_loss = tensor.kind == Kind::kLoss;
  if (is_loss || (phase != Phase::kUpdate && tensor.kind == Kind::kParameter)) {
    entry.has_nan = count_nans(tensor.dtype, bytes) > 0;
  }
  if ((is_loss || tensor.is_setting()) && !bytes.empty() && bytes.size() <= 8) {
    std::memcpy(entry.value.emplace().data(), bytes.data(), bytes.size());
  }
  return entry;
}

}  // namespace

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

void Session::start_training(int rank) {
  if (lane_ || finished_) return;
  lane_.emplace(recording_, rank);
  if (lane_->stopped()) {  // An earlier process of this lane has fulfilled the plan.
    finished_ = true;
    return;
  }
  log().rename(layout::log(recording_, lane_->place()));
  for (Pending& each : pending_) {
    if (!plan_.reference.empty())
      each.reference.emplace(layout::log(plan_.reference, lane_->place()));
  }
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
  latest_.push_back({.id = id});
  const auto namesake = ids_.find(key);
  slots_.push_back(namesake == ids_.end() ? id : slots_[namesake->second]);
  ids_.emplace(std::move(key), id);
  return id;
}

Moment Session::moment_of(Phase phase) const {
  return {lane_->steps() + (phase == Phase::kUpdate ? 1 : 0), phase};
}

bool Session::departs_from_reference(const Moment& moment, const Entry& entry) {
  const Declaration& tensor = declarations_[entry.id];
  std::optional<Reference>& reference = pending(moment.phase).reference;
  if (!reference || !is_training_state(tensor.kind) || tensor.bystander) return false;
  const std::optional<Digest> expected = reference->digest_at(moment, tensor.key());
  return expected && *expected != entry.digest;
}

bool Session::wants_value(const Moment& moment, const Entry& entry) {
  const Declaration& tensor = declarations_[entry.id];
  Pending& snapshot = pending(moment.phase);
  if (is_compared()) return tensor.kind != Kind::kGenerator;
  if (moment.phase == Phase::kFinal) {
    return plan_.store_final_values && is_training_state(tensor.kind) &&
           (!snapshot.reference ||
            snapshot.reference->digest_at(moment, tensor.key()) != entry.digest);
  }
  return !diverged_ && snapshot.value_bytes < kDivergenceValueBytes &&
         departs_from_reference(moment, entry);
}

void Session::observe(Phase phase, std::span<const Observation> observations) {
  if (finished_) return;
  std::vector<Observation> kept;
  if (phase == Phase::kUpdate && thins_step()) {
    for (const Observation& each : observations) {
      if (outlasts_thinning(declarations_.at(each.id).kind)) kept.push_back(each);
    }
    observations = kept;
  }
  std::vector<Bytes> buffers;
  buffers.reserve(observations.size());
  for (const auto& [id, data] : observations) {
    const uint64_t size = declarations_.at(id).byte_size();
    buffers.emplace_back(static_cast<const std::byte*>(data), data != nullptr ? size : 0);
  }
  const std::vector<Digest> digests = digest_all(buffers);

  const Moment moment = moment_of(phase);
  std::vector<TensorValue> values;
  std::vector<std::optional<Entry>>& entries = pending(phase).entries;
  entries.resize(declarations_.size());
  for (size_t i = 0; i < observations.size(); ++i) {
    const uint32_t id = observations[i].id;
    const Declaration& tensor = declarations_[id];
    const bool was_read = buffers[i].size() == tensor.byte_size();
    if (was_read) latest_[id] = entry_of(id, tensor, buffers[i], digests[i], phase);
    const bool is_observed_again = std::exchange(entries[slots_[id]], latest_[id]).has_value();
    if (was_read && wants_value(moment, latest_[id])) {
      // A file has each key once, and the snapshot keeps the last.
      if (is_observed_again) {
        std::erase_if(values,
                      [&](const TensorValue& each) { return each.tensor->key() == tensor.key(); });
      }
      values.push_back({&tensor, buffers[i]});
      pending(phase).value_bytes += buffers[i].size();
    }
  }
  if (!values.empty()) store(moment, values);
}

// Values only size a difference, so a full disk costs the figures and not the verdict.
void Session::store(const Moment& moment, std::span<const TensorValue> values) {
  const fs::path path = layout::values(recording_, lane_->place(), moment) /
                        (std::to_string(value_files_++) + ".safetensors");
  try {
    write_values(path, values);
    for (const TensorValue& value : values)
      stored_bytes_ += static_cast<int64_t>(value.bytes.size());
  } catch (const std::exception& error) {
    std::error_code ignored;
    fs::remove(path, ignored);
    std::fprintf(stderr, "traindiff: values were not stored: %s\n", error.what());
  }
}

const StartValues& Session::start_values() {
  if (!start_values_) start_values_.emplace(plan_.start);
  return *start_values_;
}

void Session::log_value(Declaration tensor, const void* data, int uncommitted_steps) {
  if (should_stop()) return;
  if (finished_) return skip(tensor.name + ", which is logged after the training has finished");
  tensor.kind = Kind::kActivation;
  tensor.name += "@" + std::to_string(steps() + uncommitted_steps);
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
  const auto now = std::chrono::steady_clock::now();
  const std::chrono::duration<double> elapsed = now - std::exchange(last_commit_, now);
  Snapshot snapshot{.moment = moment_of(phase), .seconds = elapsed.count()};
  snapshot.entries.reserve(pending(phase).entries.size());
  for (const std::optional<Entry>& entry : pending(phase).entries) {
    if (entry) snapshot.entries.push_back(*entry);
  }
  std::sort(snapshot.entries.begin(), snapshot.entries.end(),
            [](const Entry& left, const Entry& right) { return left.id < right.id; });
  log().snapshot(snapshot);

  if (phase == Phase::kFinal) {
    log().end();
    finished_ = true;
    return;
  }
  diverged_ = diverged_ || std::any_of(snapshot.entries.begin(), snapshot.entries.end(),
                                       [&](const Entry& entry) {
                                         return departs_from_reference(snapshot.moment, entry);
                                       });
  // Half-accumulated gradients can differ from the reference's finished ones: drop their values.
  if (diverged_ || is_compared()) pending(phase).value_bytes = 0;
  discard(phase);
  if (phase == Phase::kUpdate) lane_->count_step();
  if (phase == Phase::kUpdate && std::exchange(plan_.stale_byte, 0) != 0) fill_new_memory({});
  if (phase == Phase::kUpdate && ++updates_ == 2) keep_heap_between_steps();
  if ((diverged_ && plan_.stop_at_difference) ||
      (is_compared() && phase == Phase::kUpdate && stored_bytes_ > plan_.value_budget) ||
      (plan_.step_limit && lane_->steps() >= *plan_.step_limit)) {
    lane_->mark_stopped();
  }
}

void Session::discard(Phase phase) {
  pending(phase).entries.clear();
  if (std::exchange(pending(phase).value_bytes, 0) > 0) {
    fs::remove_all(layout::values(recording_, lane_->place(), moment_of(phase)));
  }
}

void Session::fail(std::string_view reason) noexcept {
  try {
    // A failure must have a place among the trainings, or the others would pass for the whole.
    start_training(0);
    log().failure(reason);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "traindiff: %s\n", error.what());
  }
  finished_ = true;
}

}  // namespace traindiff::recorder
