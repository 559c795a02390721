#include "baselines/part_reader.hpp"

namespace traindiff::baselines {

PartReader::PartReader(const Baseline::Part& part, bool with_final_state)
    : part_(part),
      snapshots_(part.steps.size() + (with_final_state ? 1 : 0)),
      place_{.rank = part.rank} {
  for (const Baseline::Item& item : part.items) declarations_.push_back(item.tensor);
  for (size_t kind = 0; kind < kKindNames.size(); ++kind)
    declarations_.push_back({"(all)", static_cast<Kind>(kind), DType::kUInt8});
}

const Baseline::Item* PartReader::item_of(const Entry& entry) const {
  return entry.id < part_.items.size() ? &part_.items[entry.id] : nullptr;
}

const Baseline::Step* PartReader::step() const {
  return snapshots_read_ <= part_.steps.size() ? &part_.steps[snapshots_read_ - 1] : nullptr;
}

void PartReader::add(size_t id, std::string_view digest) {
  if (!digest.empty())
    snapshot_.entries.push_back({static_cast<uint32_t>(id), digest_of_text(digest)});
}

bool PartReader::advance() {
  if (snapshots_read_ == snapshots_) return false;
  ++snapshots_read_;
  const Baseline::Step* current = step();
  snapshot_ = {.moment =
                   current != nullptr ? current->moment : Moment{part_.updates, Phase::kFinal}};
  for (size_t id = 0; id < part_.items.size(); ++id)
    add(id, current != nullptr ? current->mark(id) : part_.items[id].final_digest);
  for (const auto& [kind, digest] : current != nullptr ? current->digests : part_.final_digests)
    add(part_.items.size() + static_cast<size_t>(kind), digest);
  return true;
}

}  // namespace traindiff::baselines
