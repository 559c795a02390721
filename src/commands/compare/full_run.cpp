#include "commands/compare/full_run.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "commands/compare/uses.hpp"
#include "recording/layout.hpp"
#include "recording/log_reader.hpp"
#include "workspace/disk.hpp"

namespace traindiff::commands::parity {
namespace {

bool is_joined(Kind kind) { return kind == Kind::kBatch || kind == Kind::kActivation; }
bool is_averaged(Kind kind) { return kind == Kind::kLoss || kind == Kind::kGradient; }

// Logged values, as "loss@3", are each rank's own.
bool is_joined(const Declaration& tensor) {
  return is_joined(tensor.kind) && tensor.name.find('@') == std::string::npos;
}

}  // namespace

FullRun::FullRun(Recording recording) : recording_(std::move(recording)), values_(recording_) {
  std::map<int, int> lanes;
  for (const Training& training : recording_.trainings()) {
    if (training.updates == 0) continue;
    const auto [lane, is_new] = lanes.emplace(training.place.rank, training.place.lane);
    if (lane->second != training.place.lane) {
      throw Error("it runs several trainings at once; compare one at a time, or use --exact");
    }
    if (is_new) ranks_.emplace_back();
    read_log(training, ranks_.back());
  }
  if (ranks_.empty()) throw Error("no training step was seen");
  for (const auto& replicated : recording_.notes<note::Replicated>()) devices_ = replicated.devices;
  for (const auto& each : recording_.notes<note::Withheld>()) withheld_.insert(each.name);
  find_drift();
  if (first_drift_ == 0) {
    throw Error(
        "its ranks hold different parameters, as in sharded training; use --exact, or compare an "
        "unsharded run");
  }
}

void FullRun::read_log(const Training& training, Rank& rank) const {
  LogReader log(layout::log(recording_.folder(), training.place));
  rank.frames.resize(training.last_step + 2);
  while (const std::optional<Snapshot> snapshot = log.next()) {
    const Moment& moment = snapshot->moment;
    if (moment.phase == Phase::kInitial && moment.step > 0) continue;
    Frame& frame = rank.frames.at(moment.step + (moment.phase == Phase::kFinal ? 1 : 0));
    frame.clear();
    for (const Entry& entry : snapshot->entries) {
      const Declaration& tensor = log.declarations().at(entry.id);
      frame[{tensor.kind, tensor.name}] = {training.place, moment, tensor, entry};
    }
  }
}

void FullRun::find_drift() {
  for (int64_t frame = 0; frame <= steps(); ++frame) {
    for (const auto& [key, seen] : ranks_.front().frames[frame]) {
      for (const Rank& rank : ranks_) {
        if (key.first != Kind::kParameter || seen.tensor.bystander) continue;
        const compare::Sighting* other = sighting(rank, frame, key.first, key.second);
        if (other == nullptr || other->entry.digest != seen.entry.digest) {
          first_drift_ = frame;
          return;
        }
      }
    }
  }
}

const compare::Sighting* FullRun::sighting(const Rank& rank, int64_t frame, Kind kind,
                                           const std::string& name) const {
  if (frame < 0 || frame >= static_cast<int64_t>(rank.frames.size())) return nullptr;
  const auto found = rank.frames[frame].find({kind, name});
  if (found != rank.frames[frame].end()) return &found->second;
  // In JAX, a buffer is known for one only once a step has returned it.
  return frame == 0 && kind == Kind::kBuffer ? sighting(rank, 1, Kind::kBatch, name) : nullptr;
}

Declaration FullRun::as_one(Declaration tensor) const {
  Shape& shape = tensor.shape;
  if (tensor.kind >= Kind::kParameter && !shape.empty() && shape.front() == devices_ &&
      devices_ > 0) {
    shape.erase(shape.begin());
  }
  if (is_joined(tensor) && ranks_.size() > 1) {
    if (shape.empty()) shape.push_back(1);
    shape.front() *= static_cast<int64_t>(ranks_.size());
  }
  if (encoding_of(tensor.dtype).parts == 2) shape.push_back(2);
  return tensor;
}

std::vector<Declaration> FullRun::tensors(int64_t frame, Kind kind) const {
  std::map<uint32_t, Declaration> by_id;
  for (const auto& [key, seen] : ranks_.front().frames.at(frame)) {
    if (key.first == kind) by_id.emplace(seen.entry.id, as_one(seen.tensor));
  }
  std::vector<Declaration> found;
  found.reserve(by_id.size());
  for (auto& [id, tensor] : by_id) found.push_back(std::move(tensor));
  return found;
}

std::optional<Declaration> FullRun::find(int64_t frame, Kind kind, const std::string& name) const {
  const compare::Sighting* seen = sighting(ranks_.front(), frame, kind, name);
  if (seen == nullptr) return std::nullopt;
  Declaration tensor = seen->tensor;
  tensor.kind = kind;
  return as_one(std::move(tensor));
}

std::optional<Digest> FullRun::digest(int64_t frame, Kind kind, const std::string& name) const {
  const compare::Sighting* seen = sighting(ranks_.front(), frame, kind, name);
  return seen == nullptr ? std::nullopt : std::optional(seen->entry.digest);
}

compare::Values FullRun::values_of(const compare::Sighting& seen) const {
  if (const std::optional<Tensor> tensor = values_.find(seen)) return compare::read_values(*tensor);
  throw Error(fmt::format("the values of {} at step {} are not in {}", seen.tensor.name,
                          seen.moment.step, recording_.folder().string()));
}

bool FullRun::is_withheld(const std::string& name) const { return withheld_.contains(name); }

bool FullRun::is_constant(const std::string& name) const {
  const std::optional<Digest> start = digest(0, Kind::kParameter, name);
  for (int64_t frame = 1; frame <= steps() + 1; ++frame) {
    if (digest(frame, Kind::kParameter, name) != start) return false;
  }
  return true;
}

std::optional<compare::Values> FullRun::read(int64_t frame, Kind kind,
                                             const std::string& name) const {
  const compare::Sighting* first = sighting(ranks_.front(), frame, kind, name);
  if (first == nullptr) return std::nullopt;
  compare::Values values = values_of(*first);
  const bool joins = kind == first->tensor.kind && is_joined(first->tensor);
  for (size_t i = 1; i < ranks_.size() && (joins || is_averaged(kind)); ++i) {
    const compare::Sighting* seen = sighting(ranks_[i], frame, kind, name);
    if (seen == nullptr || seen->tensor.shape != first->tensor.shape) return std::nullopt;
    const compare::Values own = values_of(*seen);
    if (joins) values.insert(values.end(), own.begin(), own.end());
    for (size_t k = 0; !joins && k < own.size(); ++k)
      values[k] += (own[k] - values[k]) / static_cast<double>(i + 1);
  }
  values.resize(element_count(find(frame, kind, name)->shape));
  return values;
}

void FullRun::remove_values() const {
  values_.close_files();
  workspace::remove_values(recording_.folder());
}

compare::MapSide starting_side(const FullRun& run, Kind kind) {
  compare::MapSide side{.read = [&run, kind](const std::string& name) {
    const std::optional<Declaration> tensor = run.find(0, kind, name);
    return run.read(0, tensor ? kind : Kind::kBuffer, name).value();
  }};
  for (const Declaration& tensor : run.tensors(1, kind)) {
    const std::optional<Declaration> at_start = run.find(0, kind, tensor.name);
    if (!encoding_of(tensor.dtype).is_float() || !at_start || at_start->shape != tensor.shape)
      continue;
    const bool has_changed =
        run.digest(0, kind, tensor.name) != run.digest(run.steps(), kind, tensor.name);
    side.tensors.push_back(
        {.name = tensor.name,
         .shape = tensor.shape,
         .is_trained = has_changed || run.find(1, Kind::kGradient, tensor.name)});
  }
  if (kind == Kind::kParameter) add_uses(run.recording(), side);
  return side;
}

}  // namespace traindiff::commands::parity
