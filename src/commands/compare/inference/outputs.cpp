#include "commands/compare/inference/outputs.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace traindiff::commands::parity::inference {
namespace {

constexpr double kSingle = 0x1p-23;
// A long sum in float32 loses several units in the last place. Narrower types add up in float32,
// and so lose only the half unit of their last rounding.
constexpr double kJitterOfWide = 4;
constexpr double kJitterOfNarrow = 0.5;
constexpr double kMarginOfWide = 16;
constexpr double kMarginOfNarrow = 6;
constexpr double kUnmeasuredLayers = 16;  // times the jitter of one
// Beyond these the noise is no rounding: as a share, and as a multiple of the jitter.
constexpr double kLargestLimit = 0.5;
constexpr double kLargestGrowth = 2000;
constexpr double kUnrelated = 0.8;

double upper_quartile(std::vector<double> numbers) {
  const auto position = numbers.begin() + static_cast<ptrdiff_t>(numbers.size() * 3 / 4);
  std::nth_element(numbers.begin(), position, numbers.end());
  return *position;
}

bool is_within(const compare::Meet& meet, const Tolerance& bound) {
  for (size_t i = 0; i < meet.a.size(); ++i) {
    const double a = meet.a[i];
    const double b = meet.b[i];
    const bool is_near =
        std::isfinite(b) &&
        std::abs(a - b) <= bound.atol.value_or(0) + bound.rtol.value_or(0) * std::abs(b);
    if (a != b && !is_near && !(std::isnan(a) && std::isnan(b))) return false;
  }
  return true;
}

// Two outputs of one size may be other things altogether, as a pooler's and a mean's are. That is
// believed where each side has its own word for them, and another output is there to be judged.
void drop_unrelated(const Pairing& pairing, std::vector<Measured>& all) {
  const auto is_word = [](const std::string& key) {
    return key.find_first_not_of(".0123456789") != std::string::npos;
  };
  std::set<std::string> related;
  for (const Measured& each : all) {
    const std::string in_a = pairing.a.pass_of(each.pair.a).key_of(*each.a);
    const std::string in_b = pairing.b.pass_of(each.pair.b).key_of(*each.b);
    if (in_a == in_b || !is_word(in_a) || !is_word(in_b) || each.share < kUnrelated)
      related.insert(each.a->name);
  }
  if (!related.empty())
    std::erase_if(all, [&](const Measured& each) { return !related.contains(each.a->name); });
}

}  // namespace

std::vector<Measured> measure_outputs(const Pairing& pairing, const Tolerance& bound) {
  std::vector<Measured> all;
  std::map<std::string, std::vector<double>> norms;
  for (const UnitPair& pair : pairing.pairs) {
    for (const Pairing::Outputs& each : pairing.outputs(pair)) {
      all.push_back({pair, each.a, each.b, each.meet.gap, 0,
                     bound.has_bound() && is_within(each.meet, bound)});
      norms[each.a->name].push_back(each.meet.gap.norm);
    }
  }
  // The upper quartile is not misled by outputs near zero, nor by a few huge ones.
  std::map<std::string, double> usual;
  for (auto& [name, each] : norms) usual[name] = upper_quartile(std::move(each));
  for (Measured& each : all) each.share = each.gap.share(usual[each.a->name]);
  drop_unrelated(pairing, all);
  return all;
}

Allowance::Allowance(double epsilon, const Tolerance& bound) : epsilon_(epsilon), bound_(bound) {}

bool Allowance::is_coarse() const { return epsilon_ > kSingle; }

int64_t Allowance::jitter_bits() const {
  return -std::lround(std::log2(epsilon_ * (is_coarse() ? kJitterOfNarrow : kJitterOfWide)));
}

Allowance::Place Allowance::place_of(const compare::Units& units, size_t unit,
                                     const Array& output) {
  const Pass& pass = units.pass_of(unit);
  return {output.name, pass.rank, pass.step, units.all[unit].row, units.all[unit].column};
}

void Allowance::measure(const Pairing& rerun, Side side) {
  side_ = side;
  std::map<std::string, std::vector<double>> shares;
  for (const Measured& each : measure_outputs(rerun)) {
    if (!std::isfinite(each.share)) continue;
    shares[each.a->name].push_back(each.share);
    own_[place_of(rerun.a, each.pair.a, *each.a)] = each.share;
  }
  for (auto& [name, each] : shares) usual_[name] = upper_quartile(std::move(each));
}

double Allowance::limit_for(double noise) const {
  const double jitter = std::exp2(-jitter_bits());
  const double least = (side_ || is_coarse() ? 0.5 : kUnmeasuredLayers) * jitter;
  return (is_coarse() ? kMarginOfNarrow : kMarginOfWide) * std::max(noise, least);
}

double Allowance::noise_of(const Pairing& pairing, const Measured& measured) const {
  const Place place = side_ == Side::kB ? place_of(pairing.b, measured.pair.b, *measured.b)
                                        : place_of(pairing.a, measured.pair.a, *measured.a);
  const auto usual = usual_.find(std::get<0>(place));
  const auto own = own_.find(place);
  return std::max(usual == usual_.end() ? 0 : usual->second, own == own_.end() ? 0 : own->second);
}

double Allowance::limit_of(const Pairing& pairing, const Measured& measured) const {
  const double noise = noise_of(pairing, measured);
  // A label is right or wrong, unless rounding has been seen to flip it.
  if (!measured.a->is_float()) return noise > 0 ? HUGE_VAL : 0;
  return limit_for(noise);
}

bool Allowance::allows(const Pairing& pairing, const Measured& measured) const {
  return bound_.has_bound() ? measured.is_within_bound
                            : measured.share <= limit_of(pairing, measured);
}

double Allowance::usual_noise() const {
  double largest = 0;
  for (const auto& [name, noise] : usual_) largest = std::max(largest, noise);
  return largest;
}

bool Allowance::is_swamped() const {
  return !bound_.has_bound() && (limit_for(usual_noise()) > kLargestLimit ||
                                 usual_noise() > kLargestGrowth * std::exp2(-jitter_bits()));
}

Judgement::Judgement(const Pairing& pairing, const Allowance& allowance)
    : all(measure_outputs(pairing, allowance.bound())) {
  for (size_t i = 0; i < all.size(); ++i) {
    if (allowance.allows(pairing, all[i])) continue;
    // In a narrow type, labels flip too often for one rerun to show where. Their scores decide.
    const auto is_score = [&](size_t other) {
      return other < all.size() && all[other].pair == all[i].pair && all[other].a->is_float();
    };
    if (all[i].a->is_float() || !allowance.is_coarse() || !(is_score(i - 1) || is_score(i + 1)))
      outside.push_back(i);
  }
}

}  // namespace traindiff::commands::parity::inference
