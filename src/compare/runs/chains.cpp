#include "compare/runs/chains.hpp"

#include <algorithm>
#include <map>

#include "recording/layout.hpp"
#include "recording/thinning.hpp"

namespace traindiff::compare {
namespace {

bool is_concurrent(const Chain& trainings) {
  return !trainings.empty() && trainings.front()->place.lane != trainings.back()->place.lane;
}

template <typename Alike>
void pair_where(Chain& a, Chain& b, std::vector<ChainPair>& pairs, const Alike& alike) {
  std::erase_if(a, [&](const Training* left) {
    const auto right = std::find_if(b.begin(), b.end(),
                                    [&](const Training* other) { return alike(*left, *other); });
    if (right == b.end()) return false;
    pairs.push_back({{left}, {*right}});
    b.erase(right);
    return true;
  });
}

void pair_by_content(Chain a, Chain b, std::vector<ChainPair>& pairs) {
  pair_where(a, b, pairs,
             [](auto& left, auto& right) { return left.all_state == right.all_state; });
  pair_where(a, b, pairs,
             [](auto& left, auto& right) { return left.initial_state == right.initial_state; });
  pair_where(a, b, pairs, [](auto&, auto&) { return true; });
  for (const Training* left : a) pairs.push_back({{left}, {}});
  for (const Training* right : b) pairs.push_back({{}, {right}});
}

}  // namespace

std::vector<ChainPair> pair_chains(const Recording& a, const Recording& b) {
  std::map<int, ChainPair> ranks;
  for (const Training& training : a.trainings()) ranks[training.place.rank].a.push_back(&training);
  for (const Training& training : b.trainings()) ranks[training.place.rank].b.push_back(&training);
  std::vector<ChainPair> pairs;
  for (auto& [rank, pair] : ranks) {
    if (is_concurrent(pair.a) || is_concurrent(pair.b)) {
      pair_by_content(pair.a, pair.b, pairs);
    } else {
      pairs.push_back(std::move(pair));
    }
  }
  return pairs;
}

int64_t length_of(const Chain& chain) {
  if (chain.empty()) return 0;
  return chain.back()->last_step + chain.back()->shift - chain.front()->first_step();
}

ChainReader::ChainReader(const Recording& recording, Chain chain)
    : chain_(std::move(chain)),
      every_(recording.every_of(*chain_.front())),
      offset_(chain_.front()->first_step()) {
  log_.emplace(layout::log(chain_.front()->folder, place()));
}

bool ChainReader::is_thinned() const {
  const Moment& moment = snapshot_.moment;
  return moment.phase == Phase::kUpdate && traindiff::is_thinned(moment.step, every_);
}

bool ChainReader::has_later_updates() const {
  return std::any_of(chain_.begin() + static_cast<long>(part_) + 1, chain_.end(),
                     [](const Training* training) { return training->updates > 0; });
}

bool ChainReader::advance() {
  std::optional<Snapshot> next;
  while (!(next = log_->next()) ||
         next->moment.step > chain_[part_]->last_kept_step.value_or(next->moment.step)) {
    if (is_last_part()) return false;
    ++part_;
    log_.emplace(layout::log(chain_[part_]->folder, place()));
  }
  snapshot_ = std::move(*next);
  if (!chain_[part_]->hides_steps) return true;
  while (snapshot_.moment.phase == Phase::kUpdate && (next = log_->next()))
    snapshot_ = std::move(*next);
  snapshot_.moment.step = 0;
  return true;
}

}  // namespace traindiff::compare
