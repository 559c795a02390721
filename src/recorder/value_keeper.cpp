#include "recorder/value_keeper.hpp"

#include <algorithm>
#include <cstdio>

#include "recording/layout.hpp"
#include "tensor/difference.hpp"

namespace traindiff::recorder {
namespace {

// Of values that no figure needs now. With them, `diff` can do more with a small model's runs.
constexpr uint64_t kSmallBytes = 8U << 20U;
constexpr int64_t kFirstPassesKept = 4;

// A file that is read this way is not mapped, which would need a handler for SIGBUS.
SourcePtr read_in_order(const SourcePtr& source) {
  return streamed(source->size(), [source]() -> Stream {
    return [read = source->open(), offset = uint64_t{0}](MutableBytes out) mutable {
      read(std::exchange(offset, offset + out.size()), out);
    };
  });
}

}  // namespace

ValueKeeper::ValueKeeper(fs::path recording, Plan plan, Place place, int world)
    : recording_(std::move(recording)),
      plan_(std::move(plan)),
      place_(place),
      world_(std::max(world, 1)),
      share_(plan_.room / world_) {
  if (plan_.reference.empty()) return;
  for (Pending& each : pending_) each.reference.emplace(layout::log(plan_.reference, place_));
}

ValueIndex& ValueKeeper::index() {
  if (!index_) index_.emplace(plan_.is_guest ? recording_.parent_path().parent_path() : recording_);
  return *index_;
}

std::optional<Digest> ValueKeeper::expected(const Moment& moment, const Declaration& tensor) {
  std::optional<Reference>& reference = pending(moment.phase).reference;
  return reference ? reference->digest_at(moment, tensor.key()) : std::nullopt;
}

bool ValueKeeper::departs(const Moment& moment, const Declaration& tensor, const Entry& entry) {
  if (!is_training_state(tensor.kind) || tensor.bystander) return false;
  return expected(moment, tensor).value_or(entry.digest) != entry.digest;
}

// Forward passes leave no final state, so the first few stand in for it.
bool ValueKeeper::keeps_pass() const {
  return place_.is_passes && plan_.store_final_values && commits_ < kFirstPassesKept;
}

bool ValueKeeper::is_attentive(Phase phase) const {
  if (plan_.value_budget > 0) return true;
  if (phase == Phase::kFinal) return plan_.store_final_values || !plan_.sought.empty();
  return keeps_pass() || (!plan_.reference.empty() && !has_diverged_);
}

ValueKeeper::Need ValueKeeper::need_for(const Moment& moment, const SeenTensor& seen) {
  const auto& [tensor, entry, position] = seen;
  if (plan_.value_budget > 0) {
    return tensor->kind == Kind::kGenerator || withheld_.contains(entry.id) ? Need::kNone
                                                                            : Need::kValue;
  }
  if (moment.phase != Phase::kFinal) {
    if (has_diverged_ || !departs(moment, *tensor, entry))
      return keeps_pass() && tensor->kind == Kind::kOutput ? Need::kIfSmall : Need::kNone;
    // The report sizes one tensor: of the kind that a step computes first, the first declared.
    uint32_t& first =
        pending(moment.phase).first_departing.try_emplace(tensor->kind, entry.id).first->second;
    first = std::min(first, entry.id);
    return first == entry.id ? Need::kValue : Need::kIfSmall;
  }
  if (!plan_.store_final_values || !is_training_state(tensor->kind)) return Need::kNone;
  if (const std::optional<Digest> theirs = expected(moment, *tensor))
    return *theirs == entry.digest ? Need::kNone : Need::kValue;
  const bool is_frozen = at_start_.contains(entry.digest);
  return is_frozen && !plan_.store_frozen_values ? Need::kIfSmall : Need::kValue;
}

void ValueKeeper::offer(const Moment& moment, std::span<const SeenTensor> seen,
                        const SourceOf& source_of) {
  std::vector<TensorValue> values;
  try {
    for (const SeenTensor& each : seen) {
      const auto& [tensor, entry, position] = each;
      const uint64_t size = tensor->byte_size();
      if (size == 0 || entry.value) continue;
      if (const auto other = plan_.sought.find(entry.digest);
          moment.phase == Phase::kFinal && other != plan_.sought.end())
        measure(*tensor, other->second, entry.digest, source_of(position));
      Need need = need_for(moment, each);
      if (need == Need::kNone) continue;
      const bool is_each_ranks = tensor->kind == Kind::kBatch || tensor->kind == Kind::kActivation;
      if (std::exchange(last_offered_[entry.id], entry.digest) != entry.digest)
        pending(moment.phase).new_bytes += size * (is_each_ranks ? world_ : 1);
      SourcePtr bytes = source_of(position);
      if (const std::optional<Digest> theirs = expected(moment, *tensor);
          need == Need::kValue && theirs && measure(*tensor, *theirs, entry.digest, bytes))
        need = Need::kIfSmall;
      if (need == Need::kIfSmall && small_bytes_ + size > kSmallBytes) continue;
      small_bytes_ += need == Need::kIfSmall ? size : 0;
      values.push_back({tensor, entry.digest, std::move(bytes)});
    }
    if (!values.empty()) store(moment, std::move(values));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "traindiff: values were not stored: %s\n", error.what());
  }
}

// True if the reference has its value, so that ours need not be stored.
bool ValueKeeper::measure(const Declaration& tensor, const Digest& theirs, const Digest& ours,
                          const SourcePtr& bytes) {
  if (!reference_index_) reference_index_.emplace(plan_.reference);
  const SourcePtr stored = reference_index_->find(theirs);
  if (!stored || stored->size() != bytes->size()) return false;
  const ValuePair pair{theirs, ours, tensor.dtype, tensor.shape};
  if (index().deviation(pair)) return true;  // of a replica
  const Deviation deviation =
      measure_deviation({tensor.name, tensor.dtype, tensor.shape, read_in_order(stored)},
                        {tensor.name, tensor.dtype, tensor.shape, bytes});
  index().edit([&] { index().add_deviation(pair, deviation); });
  return true;
}

// Those that nobody has stored and that fit. Ranks keep to their shares, so that which of their
// shards are stored does not depend on who comes first.
std::vector<TensorValue> ValueKeeper::claim(const Moment& moment, const fs::path& path,
                                            std::vector<TensorValue> values) {
  std::vector<TensorValue> claimed;
  index().edit([&] {
    uint64_t total = index().stored_bytes();
    uint64_t& own = pending(moment.phase).bytes;
    std::set<Digest> digests;
    for (TensorValue& value : values) {
      const uint64_t size = value.bytes->size();
      if (index().has(value.digest) || digests.contains(value.digest)) continue;
      const bool has_share =
          moment.phase != Phase::kFinal || own < share_ || plan_.value_budget > 0;
      if (!has_share || total + size > static_cast<uint64_t>(plan_.room)) {
        index().add_overflow();
        continue;
      }
      digests.insert(value.digest);
      total += size;
      own += size;
      claimed.push_back(std::move(value));
    }
    uint64_t offset = header_of(claimed).size();
    for (const TensorValue& value : claimed) {
      index().add(value.digest, path, offset, value.bytes->size());
      offset += value.bytes->size();
    }
  });
  return claimed;
}

void ValueKeeper::store(const Moment& moment, std::vector<TensorValue> values) {
  const fs::path path =
      layout::values(recording_, place_, moment) / (std::to_string(files_++) + ".safetensors");
  const std::vector<TensorValue> claimed = claim(moment, path, std::move(values));
  if (claimed.empty()) return;
  try {
    write_values(path, claimed);
    pending(moment.phase).files.push_back(path);
  } catch (const std::exception&) {
    std::error_code ignored;
    fs::remove(path, ignored);
    index().edit([&] {
      index().drop(path);
      index().add_overflow();
    });
    throw;
  }
}

void ValueKeeper::commit(const Snapshot& snapshot, const std::deque<Declaration>& declarations) {
  const Moment& moment = snapshot.moment;
  if (moment.phase == Phase::kInitial) {
    for (const Entry& entry : snapshot.entries) at_start_.insert(entry.digest);
  }
  has_diverged_ =
      has_diverged_ ||
      (!plan_.reference.empty() &&
       std::any_of(snapshot.entries.begin(), snapshot.entries.end(), [&](const Entry& each) {
         return departs(moment, declarations[each.id], each);
       }));
  // Half-accumulated gradients can differ from the reference's finished ones: those values go.
  if (Pending& ended = pending(moment.phase);
      has_diverged_ || plan_.value_budget > 0 || keeps_pass()) {
    ended.files.clear();
    const uint64_t bytes = std::exchange(ended.new_bytes, 0);
    committed_bytes_ += bytes;
    if (moment.phase == Phase::kUpdate) last_step_bytes_ = bytes;
  }
  ++commits_;
  discard(moment.phase);
}

void ValueKeeper::discard(Phase phase) {
  Pending& dropped = pending(phase);
  dropped.first_departing.clear();
  dropped.bytes = 0;
  for (const fs::path& file : std::exchange(dropped.files, {})) {
    index().edit([&] { index().drop(file); });
    fs::remove(file);
  }
}

bool ValueKeeper::is_full() const {
  return plan_.value_budget > 0 && last_step_bytes_ > 0 &&
         committed_bytes_ + last_step_bytes_ > static_cast<uint64_t>(plan_.value_budget);
}

}  // namespace traindiff::recorder
