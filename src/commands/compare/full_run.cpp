#include "commands/compare/full_run.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "commands/compare/uses.hpp"
#include "launch/settings/frameworks.hpp"
#include "recording/layout.hpp"
#include "recording/log_reader.hpp"
#include "workspace/disk.hpp"

namespace traindiff::commands::parity {
namespace {

// Stands for a large gradient that is this multiple of the one that the optimizer got.
constexpr const char* kMultipleSuffix = " (multiple)";

// Logged values, as "loss@3", are each rank's own.
bool is_joined(const Declaration& tensor) {
  return (tensor.kind == Kind::kBatch || tensor.kind == Kind::kActivation) &&
         tensor.name.find('@') == std::string::npos;
}

Shape numbers_in(const Words& words) {
  Shape numbers;
  for (const std::string& word : words) numbers.push_back(std::stoll(word));
  return numbers;
}

// The shares follow each other along an axis, within each of some groups.
void put_in_a_row(Assembly& assembly, size_t axis, int64_t groups) {
  int64_t total = 0;
  for (const Share& share : assembly.shares) total += share.shape()[axis];
  int64_t begin = 0;
  for (Share& share : assembly.shares) {
    const int64_t count = share.shape()[axis] / groups;
    share.picks[axis].clear();
    for (int64_t group = 0; group < groups; ++group)
      share.picks[axis].push_back({group * (total / groups) + begin, count});
    begin += count;
  }
  assembly.grid[axis] = total;
  assembly.shape = assembly.grid;
  assembly.overlap = Assembly::Overlap::kFirst;
}

bool differ_only_along(const Assembly& assembly, size_t axis) {
  return std::all_of(assembly.shares.begin(), assembly.shares.end(), [&](const Share& share) {
    Shape shape = share.shape();
    if (shape.size() != assembly.grid.size() || axis >= shape.size()) return false;
    shape[axis] = assembly.grid[axis];
    return shape == assembly.grid;
  });
}

}  // namespace

FullRun::FullRun(Recording recording, Splits splits)
    : recording_(std::move(recording)), values_(recording_), splits_(std::move(splits)) {
  std::map<int, int> lanes;
  for (const Training& training : recording_.trainings()) {
    if (training.updates == 0) continue;
    if (lanes.emplace(training.place.rank, training.place.lane).first->second !=
        training.place.lane)
      throw Error("it runs several trainings at once; compare one at a time, or use --exact");
    read_log(training, ranks_[training.place.rank]);
  }
  if (ranks_.empty()) throw Error("no training step was detected");
  for (const auto& replicated : recording_.notes<note::Replicated>()) devices_ = replicated.devices;
  for (const auto& each : recording_.notes<note::Withheld>()) withheld_.insert(each.name);
  for (const auto& each : recording_.notes<note::Shard>())
    shards_.emplace(std::pair(static_cast<int>(each.rank), each.name), each);
  for (const Declaration& tensor : tensors(0, Kind::kParameter)) {
    const Assembly whole = *assembly(0, Kind::kParameter, tensor.name);
    if (whole.is_whole(whole.shares.front())) continue;
    const std::vector<bool> covered = whole.coverage();
    if (std::find(covered.begin(), covered.end(), false) != covered.end()) {
      throw Error(
          fmt::format("the recorded ranks hold only part of {}; run all ranks under this command, "
                      "or use --exact",
                      tensor.name));
    }
  }
}

void FullRun::read_log(const Training& training, std::vector<Frame>& frames) const {
  LogReader log(layout::log(recording_.folder(), training.place));
  frames.resize(training.last_step + 2);
  while (const std::optional<Snapshot> snapshot = log.next()) {
    const Moment& moment = snapshot->moment;
    if (moment.phase == Phase::kInitial && moment.step > 0) continue;
    Frame& frame = frames.at(moment.step + (moment.phase == Phase::kFinal ? 1 : 0));
    frame.clear();
    for (const Entry& entry : snapshot->entries) {
      const Declaration& tensor = log.declarations().at(entry.id);
      frame[{tensor.kind, tensor.name}] = {training.place, moment, tensor, entry};
    }
  }
}

std::vector<int> FullRun::rank_numbers() const {
  std::vector<int> numbers;
  numbers.reserve(ranks_.size());
  for (const auto& [rank, frames] : ranks_) numbers.push_back(rank);
  return numbers;
}

bool FullRun::is_pytorch() const {
  const launch::Framework* framework = launch::framework_of(recording_);
  return framework != nullptr && framework->module == "torch";
}

const compare::Sighting* FullRun::sighting(int rank, int64_t frame, Kind kind,
                                           const std::string& name) const {
  const auto frames = ranks_.find(rank);
  if (frames == ranks_.end() || frame < 0 || frame >= std::ssize(frames->second)) return nullptr;
  const auto found = frames->second[frame].find({kind, name});
  if (found != frames->second[frame].end()) return &found->second;
  // In JAX, a buffer is known for one only once a step has returned it.
  return frame == 0 && kind == Kind::kBuffer ? sighting(rank, 1, Kind::kBatch, name) : nullptr;
}

FullRun::Seen FullRun::seen_by_ranks(int64_t frame, Kind kind, const std::string& name) const {
  Seen seen;
  for (const auto& [rank, frames] : ranks_) {
    if (const compare::Sighting* own = sighting(rank, frame, kind, name))
      seen.emplace_back(rank, own);
  }
  return seen;
}

const note::Shard* FullRun::shard_note(int rank, const Declaration& tensor) const {
  for (auto [each, end] = shards_.equal_range({rank, tensor.name}); each != end; ++each) {
    const note::Shard& shard = each->second;
    if (shard.flat ? tensor.shape != numbers_in(shard.whole)
                   : shard.kind == static_cast<int64_t>(tensor.kind))
      return &shard;
  }
  return nullptr;
}

// An optimizer's state is split as its parameter is.
const Split* FullRun::split_of(int64_t frame, const Seen& seen) const {
  const auto& [rank, first] = seen.front();
  std::string name = first->tensor.name;
  if (first->tensor.kind == Kind::kOptimizer) name = compare::parent_of(name);
  const auto split = splits_.find(name);
  if (split == splits_.end() || first->tensor.kind < Kind::kGradient) return nullptr;
  const compare::Sighting* owner = sighting(rank, frame, Kind::kParameter, name);
  return owner == nullptr || owner->tensor.shape == first->tensor.shape ? &split->second : nullptr;
}

Shape FullRun::shape_on_one_device(const Declaration& tensor) const {
  Shape shape = tensor.shape;
  if (tensor.kind >= Kind::kParameter && !shape.empty() && shape.front() == devices_ &&
      devices_ > 0)
    shape.erase(shape.begin());
  if (encoding_of(tensor.dtype).parts == 2) shape.push_back(2);
  return shape;
}

std::optional<Assembly> FullRun::assembly(int64_t frame, Kind kind, const std::string& name) const {
  const Seen seen = seen_by_ranks(frame, kind, name);
  if (seen.empty()) return std::nullopt;
  Declaration first = seen.front().second->tensor;
  first.kind = kind;
  Assembly whole{.grid = shape_on_one_device(first), .dtype = first.dtype};
  whole.shape = whole.grid;
  bool has_notes = false;
  for (const auto& [rank, own] : seen) {
    Declaration tensor = own->tensor;
    tensor.kind = kind;
    const Shape shape = shape_on_one_device(tensor);
    const note::Shard* shard = shard_note(rank, tensor);
    whole.shares.push_back(
        {rank, name, box_at(shard ? numbers_in(shard->origin) : Shape(), shape)});
    if (shard == nullptr) continue;
    has_notes = true;
    whole.shape = numbers_in(shard->whole);
    whole.grid =
        shard->flat ? Shape{static_cast<int64_t>(element_count(whole.shape))} : whole.shape;
    if (shard->partial) whole.overlap = Assembly::Overlap::kSum;
  }
  if (has_notes) return whole;
  const Split* split = split_of(frame, seen);
  if (split != nullptr && differ_only_along(whole, split->axis)) {
    put_in_a_row(whole, split->axis, split->groups);
    if (element_count(split->shape) == element_count(whole.grid) && !split->shape.empty())
      whole.shape = split->shape;
  } else if (is_joined(first) && differ_only_along(whole, 0)) {
    put_in_a_row(whole, 0, 1);
  } else {
    std::erase_if(whole.shares, [&](const Share& share) { return share.shape() != whole.grid; });
    if (kind == Kind::kLoss || kind == Kind::kGradient) whole.overlap = Assembly::Overlap::kMean;
  }
  return whole;
}

bool FullRun::differs_between_ranks(int64_t frame, Kind kind, const std::string& name) const {
  const Seen seen = seen_by_ranks(frame, kind, name);
  if (seen.size() < 2 || split_of(frame, seen) != nullptr) return false;
  // Shards at one place are replicas of each other.
  std::map<Words, Digest> by_place;
  return std::any_of(seen.begin(), seen.end(), [&](const auto& each) {
    const note::Shard* shard = shard_note(each.first, each.second->tensor);
    if (shard != nullptr && (shard->partial || each.second->tensor.byte_size() == 0)) return false;
    const Digest& digest = each.second->entry.digest;
    return by_place.emplace(shard ? shard->origin : Words(), digest).first->second != digest;
  });
}

std::optional<int64_t> FullRun::first_drift() const {
  for (int64_t frame = 0; frame <= steps() && ranks_.size() > 1; ++frame) {
    for (const auto& [key, seen] : ranks_.begin()->second[frame]) {
      if (key.first == Kind::kParameter && !seen.tensor.bystander &&
          differs_between_ranks(frame, key.first, key.second))
        return frame;
    }
  }
  return std::nullopt;
}

std::vector<Declaration> FullRun::tensors(int64_t frame, Kind kind) const {
  std::vector<Declaration> found;
  std::set<std::string> names;
  for (const auto& [rank, frames] : ranks_) {
    if (frame >= std::ssize(frames)) continue;
    std::map<uint32_t, std::string> by_id;
    for (const auto& [key, seen] : frames[frame]) {
      if (key.first == kind && !key.second.ends_with(kGatheredSuffix) &&
          names.insert(key.second).second)
        by_id.emplace(seen.entry.id, key.second);
    }
    for (const auto& [id, name] : by_id) found.push_back(*find(frame, kind, name));
  }
  return found;
}

std::optional<Declaration> FullRun::find(int64_t frame, Kind kind, const std::string& name) const {
  const std::optional<Assembly> whole = assembly(frame, kind, name);
  if (!whole) return std::nullopt;
  const bool is_bystander = seen_by_ranks(frame, kind, name).front().second->tensor.bystander;
  return Declaration{name, kind, whole->dtype, whole->shape, is_bystander};
}

std::optional<Digest> FullRun::digest(int64_t frame, Kind kind, const std::string& name) const {
  const std::optional<Assembly> whole = assembly(frame, kind, name);
  if (!whole) return std::nullopt;
  std::vector<Digest> digests;
  for (const Share& share : whole->shares) {
    digests.push_back(sighting(share.rank, frame, kind, name)->entry.digest);
    if (whole->is_whole(share)) return digests.back();
  }
  return digest_of_bytes(std::as_bytes(std::span(digests)));
}

Digest FullRun::digest_through(int64_t frame) const {
  std::vector<Digest> digests;
  for (const auto& [rank, frames] : ranks_) {
    for (int64_t i = 0; i <= frame && i < std::ssize(frames); ++i) {
      for (const auto& [key, seen] : frames[i]) {
        if (key.first != Kind::kGenerator) digests.push_back(seen.entry.digest);
      }
    }
  }
  return digest_of_bytes(std::as_bytes(std::span(digests)));
}

compare::Values FullRun::values_of(const compare::Sighting& seen) const {
  if (seen.tensor.byte_size() == 0) return {};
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

std::optional<compare::Values> FullRun::read_share(int64_t frame, Kind kind, const Share& share,
                                                   const std::string& suffix) const {
  const auto stored = [&](const std::string& end) {
    return sighting(share.rank, frame, kind, share.name + end);
  };
  const compare::Sighting* seen = stored(suffix);
  const compare::Sighting* multiple = seen == nullptr ? stored(suffix + kMultipleSuffix) : nullptr;
  if (multiple != nullptr || (seen == nullptr && suffix == kUnclippedSuffix)) seen = stored("");
  if (seen == nullptr) return std::nullopt;
  compare::Values values = values_of(*seen);
  if (multiple != nullptr) {
    const double factor = values_of(*multiple).front();
    for (double& value : values) value *= factor;
  }
  const uint64_t count = element_count(share.shape());
  if (values.size() != count && (devices_ == 0 || values.size() != count * devices_))
    return std::nullopt;
  values.resize(count);
  return values;
}

std::optional<compare::Values> FullRun::read(int64_t frame, Kind kind, const Assembly& assembly,
                                             const std::string& suffix) const {
  const auto digest_of = [&](const Share& share) {
    const compare::Sighting* seen = sighting(share.rank, frame, kind, share.name + suffix);
    return seen == nullptr ? std::nullopt : std::optional(seen->entry.digest);
  };
  const Share& first = assembly.shares.front();
  const bool are_equal =
      assembly.overlap == Assembly::Overlap::kMean &&
      std::all_of(assembly.shares.begin(), assembly.shares.end(),
                  [&](const Share& share) { return digest_of(share) == digest_of(first); });
  const bool adds = assembly.overlap != Assembly::Overlap::kFirst && !are_equal;
  if (!adds && assembly.is_whole(first)) return read_share(frame, kind, first, suffix);
  compare::Values whole(element_count(assembly.grid));
  for (size_t i = assembly.shares.size(); i-- > 0;) {
    const std::optional<compare::Values> own = read_share(frame, kind, assembly.shares[i], suffix);
    if (!own) return std::nullopt;
    assembly.place(assembly.shares[i], *own, whole, adds);
  }
  if (adds && assembly.overlap == Assembly::Overlap::kMean) {
    for (double& value : whole) value /= static_cast<double>(assembly.shares.size());
  }
  return whole;
}

std::optional<compare::Values> FullRun::read(int64_t frame, Kind kind,
                                             const std::string& name) const {
  const std::optional<Assembly> whole = assembly(frame, kind, name);
  return whole ? read(frame, kind, *whole) : std::nullopt;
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
  if (kind == Kind::kParameter) add_uses(run.recording_of_uses(), side);
  return side;
}

}  // namespace traindiff::commands::parity
