#include "compare/recording_tracks.hpp"

#include <algorithm>
#include <map>

#include "recording/layout.hpp"
#include "recording/thinning.hpp"

namespace traindiff {
namespace {

bool is_concurrent(const Track& trainings) {
  return !trainings.empty() && trainings.front()->place.lane != trainings.back()->place.lane;
}

template <typename Alike>
void pair_where(Track& a, Track& b, std::vector<TrackPair>& pairs, const Alike& alike) {
  std::erase_if(a, [&](const Training* left) {
    const auto right = std::find_if(b.begin(), b.end(),
                                    [&](const Training* other) { return alike(*left, *other); });
    if (right == b.end()) return false;
    pairs.push_back({{left}, {*right}});
    b.erase(right);
    return true;
  });
}

void pair_by_content(Track a, Track b, std::vector<TrackPair>& pairs) {
  pair_where(a, b, pairs,
             [](auto& left, auto& right) { return left.all_state == right.all_state; });
  pair_where(a, b, pairs,
             [](auto& left, auto& right) { return left.initial_state == right.initial_state; });
  pair_where(a, b, pairs, [](auto&, auto&) { return true; });
  for (const Training* left : a) pairs.push_back({{left}, {}});
  for (const Training* right : b) pairs.push_back({{}, {right}});
}

}  // namespace

std::vector<TrackPair> pair_tracks(const Recording& a, const Recording& b) {
  std::map<int, TrackPair> ranks;
  for (const Training& training : a.trainings()) ranks[training.place.rank].a.push_back(&training);
  for (const Training& training : b.trainings()) ranks[training.place.rank].b.push_back(&training);
  std::vector<TrackPair> pairs;
  for (auto& [rank, pair] : ranks) {
    if (is_concurrent(pair.a) || is_concurrent(pair.b)) {
      pair_by_content(pair.a, pair.b, pairs);
    } else {
      pairs.push_back(std::move(pair));
    }
  }
  return pairs;
}

int64_t length_of(const Track& track) {
  if (track.empty()) return 0;
  return track.back()->last_step + track.back()->shift - track.front()->first_step();
}

TrackReader::TrackReader(const Recording& recording, Track track)
    : track_(std::move(track)),
      every_(recording.every_of(*track_.front())),
      offset_(track_.front()->first_step()) {
  log_.emplace(layout::log(track_.front()->folder, place()));
}

bool TrackReader::is_thinned() const {
  const Moment& moment = snapshot_.moment;
  return moment.phase == Phase::kUpdate && traindiff::is_thinned(moment.step, every_);
}

bool TrackReader::has_later_updates() const {
  return std::any_of(track_.begin() + static_cast<long>(part_) + 1, track_.end(),
                     [](const Training* training) { return training->updates > 0; });
}

bool TrackReader::advance() {
  std::optional<Snapshot> next;
  while (!(next = log_->next()) ||
         next->moment.step > track_[part_]->last_kept_step.value_or(next->moment.step)) {
    if (is_last_part()) return false;
    ++part_;
    log_.emplace(layout::log(track_[part_]->folder, place()));
  }
  snapshot_ = std::move(*next);
  return true;
}

}  // namespace traindiff
