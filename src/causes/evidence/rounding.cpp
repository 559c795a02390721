#include "causes/evidence/rounding.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace traindiff::causes {
namespace {

// Results of single precision are often saved as doubles, so the values tell, and not the type.
bool needs_double_precision(const Sample& sample) {
  const auto is_single = [](const std::string& text) {
    const double value = std::strtod(text.c_str(), nullptr);
    return std::abs(value) <= std::numeric_limits<float>::max() &&
           static_cast<float>(value) == value;
  };
  return !is_single(sample.a) || !is_single(sample.b);
}

}  // namespace

double reach_of_rounding(const TensorRow& row, const Deviation& deviation) {
  constexpr double kInSingle = 1e-5;
  constexpr double kInDouble = 1e-8;
  if (!row.a) return kInSingle;
  if (!encoding_of(row.a->dtype).is_float()) return 0;
  const std::vector<Sample>& samples = deviation.samples;
  return row.a->dtype == DType::kFloat64 &&
                 std::any_of(samples.begin(), samples.end(), needs_double_precision)
             ? kInDouble
             : kInSingle;
}

std::optional<bool> differs_by_rounding(const TensorRow& row) {
  constexpr uint64_t kFewUlps = 4;  // for types so coarse that one is beyond that reach
  if (row.a != row.b) return false;
  if (!row.deviation) return std::nullopt;
  const Deviation& deviation = *row.deviation;
  const double reach = reach_of_rounding(row, deviation);
  std::vector<Sample> samples = deviation.samples;
  if (deviation.worst) samples.push_back(*deviation.worst);
  double largest = 0;
  for (const Sample& sample : samples)
    largest = std::max(largest, std::abs(std::strtod(sample.a.c_str(), nullptr)));
  return reach > 0 && (deviation.max_abs <= reach * largest ||
                       deviation.max_ulp.value_or(UINT64_MAX) <= kFewUlps);
}

}  // namespace traindiff::causes
