#include "tensor/difference.hpp"

#include <fmt/core.h>

#include <array>
#include <deque>
#include <mutex>
#include <utility>

#include "base/error.hpp"
#include "tensor/fast_tally.hpp"
#include "tensor/numbers.hpp"

namespace traindiff::inline tensor {
namespace {

Sample sample_of(const ElementMismatch& mismatch, const TensorPair& pair) {
  const Shape& shape = pair.a->shape;
  Sample sample{Shape(shape.size()), element_text(pair.a->dtype, mismatch.a.data()),
                element_text(pair.b->dtype, mismatch.b.data())};
  auto rest = static_cast<int64_t>(mismatch.index);
  for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
    sample.index[axis] = rest % shape[axis];
  }
  return sample;
}

Difference difference_of(const Tally& tally, const TensorPair& pair) {
  Deviation deviation{tally.mismatched, tally.max_abs, tally.max_rel};
  if (pair.a->dtype == pair.b->dtype && encoding_of(pair.a->dtype).is_float()) {
    deviation.max_ulp = tally.max_ulp;
  }
  if (tally.worst) deviation.worst = sample_of(*tally.worst, pair);
  deviation.samples.reserve(tally.samples.size());
  for (const ElementMismatch& each : tally.samples)
    deviation.samples.push_back(sample_of(each, pair));
  return {std::move(deviation), tally.all_close};
}

std::vector<Tally> tally_pairs(std::span<const TensorPair> pairs, const Tolerance& tolerance,
                               const Progress& progress) {
  std::vector<Tally> tallies(pairs.size());
  std::mutex merging;
  // Each worker goes on with its own tally for as long as it stays in one pair.
  struct alignas(64) Running {
    size_t pair = 0;
    Tally tally;
  };
  std::array<Running, kMostWorkers> running;
  const auto hand_in = [&](Running& own) {
    if (own.tally.mismatched == 0) return;
    const std::lock_guard lock(merging);
    tallies[own.pair].merge(std::exchange(own.tally, {}));
  };
  const auto tally_block = [&](const Block& block) {
    const TensorPair& pair = pairs[block.pair];
    Running& own = running[block.worker];
    if (own.pair != block.pair) hand_in(own);
    own.pair = block.pair;
    add_to_tally(own.tally,
                 {pair.a->dtype, pair.b->dtype, block.a.data(), block.b.data(),
                  block.a.size() / dtype_size(pair.a->dtype), block.first_element},
                 tolerance);
  };
  for_each_block(pairs, tally_block, progress);
  for (Running& own : running) hand_in(own);
  return tallies;
}

// Marks the pairs whose two sides are packed alike into equal bytes.
std::vector<bool> equal_while_packed(std::span<const TensorPair> pairs, const Progress& progress) {
  std::deque<Tensor> packed;
  const auto bytes_of_form = [&](const Tensor& tensor, const PackedForm& form) {
    const Shape shape = {static_cast<int64_t>(form.bytes->size())};
    return &packed.emplace_back(
        Tensor{tensor.name, DType::kUInt8, shape, form.bytes, std::nullopt, tensor.origin});
  };
  std::vector<TensorPair> packed_pairs;
  std::vector<size_t> positions;
  for (size_t i = 0; i < pairs.size(); ++i) {
    const auto& [a, b] = pairs[i];
    const std::optional<PackedForm> form_a = a->values ? a->values->packed_form() : std::nullopt;
    const std::optional<PackedForm> form_b = b->values ? b->values->packed_form() : std::nullopt;
    if (!form_a || !form_b || form_a->scheme != form_b->scheme || a->dtype != b->dtype) continue;
    packed_pairs.push_back({bytes_of_form(*a, *form_a), bytes_of_form(*b, *form_b)});
    positions.push_back(i);
  }
  const std::vector<Tally> tallies = tally_pairs(packed_pairs, {}, progress);
  std::vector<bool> equal(pairs.size());
  for (size_t i = 0; i < positions.size(); ++i) equal[positions[i]] = tallies[i].mismatched == 0;
  return equal;
}

}  // namespace

std::vector<Difference> measure_differences(std::span<const TensorPair> pairs,
                                            const Tolerance& tolerance, const Progress& progress) {
  for (const TensorPair& pair : pairs) {
    if (pair.a->shape != pair.b->shape) {
      throw Error(fmt::format("the two sides of tensor '{}' differ in shape", pair.a->name));
    }
  }
  const std::vector<bool> equal = equal_while_packed(pairs, progress);
  std::vector<TensorPair> unknown;
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (!equal[i]) unknown.push_back(pairs[i]);
  }
  std::vector<Tally> tallies = tally_pairs(unknown, tolerance, progress);

  std::vector<Difference> differences;
  differences.reserve(pairs.size());
  for (size_t i = 0, next = 0; i < pairs.size(); ++i) {
    differences.push_back(
        difference_of(equal[i] ? Tally() : std::exchange(tallies[next++], {}), pairs[i]));
  }
  return differences;
}

Difference measure_difference(const Tensor& a, const Tensor& b, const Tolerance& tolerance) {
  return measure_differences(std::array{TensorPair{&a, &b}}, tolerance).front();
}

Deviation measure_deviation(const Tensor& a, const Tensor& b) {
  return measure_difference(a, b, {}).deviation;
}

}  // namespace traindiff::inline tensor
