#include "recorder/reference.hpp"

namespace traindiff::recorder {
namespace {

// Within one log, the initial state precedes everything else.
bool precedes(const Moment& left, const Moment& right) {
  if (right.phase == Phase::kInitial) return false;
  return left.phase == Phase::kInitial || left < right;
}

}  // namespace

Reference::Reference(const fs::path& log) : folder_(log.parent_path()) {
  for (Place place = Place::parse(log.stem()).value(); place.part >= 0 && !reader_; --place.part)
    open(place);
}

void Reference::open(Place place) {
  place_ = place;
  reader_.reset();
  if (const fs::path log = folder_ / (place.name() + ".log"); fs::exists(log)) reader_.emplace(log);
}

std::optional<Snapshot> Reference::next() {
  while (reader_) {
    if (std::optional<Snapshot> snapshot = reader_->next()) return snapshot;
    open({place_.rank, place_.lane, place_.part + 1, place_.is_passes});
  }
  return std::nullopt;
}

std::optional<Digest> Reference::digest_at(const Moment& moment, const std::string& key) {
  while (reader_ && (!moment_ || precedes(*moment_, moment))) {
    const std::optional<Snapshot> snapshot = next();
    if (!snapshot) break;
    moment_ = snapshot->moment;
    digests_.clear();
    for (const Entry& entry : snapshot->entries) {
      digests_[reader_->declarations()[entry.id].key()] = entry.digest;
    }
  }
  const auto found = digests_.find(key);
  if (moment_ != moment || found == digests_.end()) return std::nullopt;
  return found->second;
}

}  // namespace traindiff::recorder
