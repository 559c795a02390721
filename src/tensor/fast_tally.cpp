#include "tensor/fast_tally.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "tensor/numbers.hpp"

namespace traindiff::inline tensor {
namespace {

// Both sides of a run stay in the first-level cache between the kernel's two passes.
constexpr size_t kRunElements = 4096;

constexpr double kLargestRatio = 2;  // of finite values: that of x and -x

bool has_kernel(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kBFloat16 || dtype == DType::kFloat16 ||
         dtype == DType::kFloat64;
}

bool fits_float32(DType dtype) { return dtype == DType::kFloat32 || dtype_size(dtype) <= 2; }

// What the SIMD kernels do for narrower floats.
KernelResult compare_doubles(const KernelInput& input) {
  KernelResult result{.all_finite = true, .within_bound = input.check_bound};
  const auto position = [](int64_t bits) {
    const int64_t sign = bits >> 63;
    return ((bits & INT64_MAX) ^ sign) - sign;
  };
  for (size_t at = 0; at < input.count * sizeof(double); at += sizeof(double)) {
    const auto x = load<double>(input.a + at);
    const auto y = load<double>(input.b + at);
    const int64_t from = position(load<int64_t>(input.a + at));
    const int64_t to = position(load<int64_t>(input.b + at));
    const double distance = std::abs(x - y);
    result.all_finite &= std::isfinite(distance);
    result.within_bound &= distance <= input.atol + input.rtol * std::abs(y);
    result.mismatched += load<int64_t>(input.a + at) != load<int64_t>(input.b + at) ? 1 : 0;
    result.max_ulp = std::max(result.max_ulp, static_cast<uint64_t>(std::max(from, to)) -
                                                  static_cast<uint64_t>(std::min(from, to)));
    result.max_abs = std::max(result.max_abs, distance);
    result.max_rel = std::max(result.max_rel, distance / std::max(std::abs(x), std::abs(y)));
  }
  return result;
}

// Only the first occurrence of each of the 65,536 pairs of bytes can set a maximum.
Tally tally_single_bytes(const Elements& elements, const Tolerance& tolerance) {
  std::vector<uint8_t> seen(1U << 16U);
  for (size_t byte = 0; byte < 256; ++byte) seen[byte * 257] = 1;
  std::vector<std::byte> a;
  std::vector<std::byte> b;
  std::vector<uint64_t> indexes;
  uint64_t mismatched = 0;
  for (size_t i = 0; i < elements.count; ++i) {
    const std::byte x = elements.a[i];
    const std::byte y = elements.b[i];
    uint8_t& is_known = seen[std::to_integer<size_t>(x) << 8U | std::to_integer<size_t>(y)];
    mismatched += x != y ? 1 : 0;
    if (is_known != 0) continue;
    is_known = mismatched >= Tally::kMostSamples ? 1 : 0;
    a.push_back(x);
    b.push_back(y);
    indexes.push_back(elements.first_index + i);
  }
  Tally tally =
      tally_elements({elements.dtype_a, elements.dtype_b, a.data(), b.data(), a.size()}, tolerance);
  tally.mismatched = mismatched;
  if (tally.worst) tally.worst->index = indexes[tally.worst->index];
  for (ElementMismatch& sample : tally.samples) sample.index = indexes[sample.index];
  return tally;
}

// The kernel counts and finds maxima. What needs an element's index, and whatever is not finite,
// goes to the plain code, one run at a time.
class FastTally {
 public:
  FastTally(Tally& tally, const Tolerance& tolerance, const Kernels& kernels)
      : tolerance_(tolerance), kernels_(kernels), tally_(tally) {}

  void run(const Elements& elements) && {
    const bool same_dtype = elements.dtype_a == elements.dtype_b;
    const size_t size = dtype_size(elements.dtype_a);
    const size_t whole = elements.count / kKernelStep * kKernelStep;
    for (size_t start = 0; start < whole; start += kRunElements) {
      const size_t count = std::min(kRunElements, whole - start);
      if (same_dtype &&
          std::memcmp(elements.a + start * size, elements.b + start * size, count * size) == 0) {
        continue;
      }
      add(elements.part(start, count));
    }
    if (whole < elements.count) add_plainly(elements.part(whole, elements.count - whole));
    if (worst_run_) add_worst(*worst_run_);
  }

 private:
  void add_plainly(const Elements& run) { tally_.merge(tally_elements(run, tolerance_)); }

  // The kernel narrows the search, since the plain code is a hundred times slower.
  void add_worst(const Elements& run) {
    for (size_t start = 0; start < run.count; start += kKernelStep) {
      const Elements part = run.part(start, kKernelStep);
      if (call_kernel(part, 0).max_abs < worst_run_abs_) continue;
      const Tally worst = tally_elements(part, tolerance_);
      return tally_.merge({.max_abs = worst.max_abs, .worst = worst.worst});
    }
  }

  KernelResult call_kernel(const Elements& run, double known_max_abs) {
    KernelInput input{run.dtype_a,
                      run.a,
                      run.b,
                      run.count,
                      known_max_abs,
                      std::isfinite(tally_.max_rel) ? tally_.max_rel : kLargestRatio,
                      tally_.all_close && tolerance_.has_bound(),
                      tolerance_.atol.value_or(0),
                      tolerance_.rtol.value_or(0)};
    if (run.dtype_a != run.dtype_b) {
      input.dtype = DType::kFloat32;
      input.a = as_float32(run.dtype_a, run.a, run.count, widened_[0].data());
      input.b = as_float32(run.dtype_b, run.b, run.count, widened_[1].data());
    }
    return input.dtype == DType::kFloat64 ? compare_doubles(input) : kernels_.compare_floats(input);
  }

  static const std::byte* as_float32(DType dtype, const std::byte* elements, size_t count,
                                     float* room) {
    if (dtype == DType::kFloat32) return elements;
    decode_numbers(dtype, {elements, count * dtype_size(dtype)}, room);
    return reinterpret_cast<const std::byte*>(room);
  }

  void add(const Elements& run) {
    const KernelResult result = call_kernel(
        run, std::isnan(tally_.max_abs) ? HUGE_VAL : std::max(tally_.max_abs, worst_run_abs_));
    if (result.all_finite && result.mismatched == 0) return;
    const bool has_ulp = run.dtype_a == run.dtype_b;
    const bool by_ulp = has_ulp && tolerance_.ulp.has_value();
    const bool close = result.within_bound || (by_ulp && result.max_ulp <= *tolerance_.ulp);
    // With two kinds of tolerance, each element may meet a different one.
    const bool undecided = !close && tally_.all_close && by_ulp && tolerance_.has_bound();
    if (!result.all_finite || undecided) return add_plainly(run);
    if (tally_.samples.size() < Tally::kMostSamples) {
      if (run.count == kKernelStep) return add_plainly(run);
      for (size_t start = 0; start < run.count; start += kKernelStep)
        add(run.part(start, kKernelStep));
      return;
    }
    tally_.mismatched += result.mismatched;
    tally_.all_close = tally_.all_close && close;
    if (has_ulp) tally_.max_ulp = std::max(tally_.max_ulp, result.max_ulp);
    if (result.max_rel > tally_.max_rel) tally_.max_rel = result.max_rel;
    if (result.max_abs > worst_run_abs_ && result.max_abs > tally_.max_abs) {
      worst_run_abs_ = result.max_abs;
      worst_run_ = run;
    }
  }

  const Tolerance& tolerance_;
  const Kernels& kernels_;
  Tally& tally_;
  std::optional<Elements> worst_run_;
  double worst_run_abs_ = 0;
  std::array<std::array<float, kRunElements>, 2> widened_;
};

}  // namespace

const std::vector<Kernels>& supported_kernels() {
  static const std::vector<Kernels> targets = [] {
    std::vector<Kernels> found;
#if defined(__x86_64__)
    const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
                          __builtin_cpu_supports("fma");
    if (has_avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl")) {
      found.push_back(kernels_avx512());
    }
    if (has_avx2) found.push_back(kernels_avx2());
#endif
    found.push_back(kernels_baseline());
    return found;
  }();
  return targets;
}

void add_to_tally(Tally& tally, const Elements& elements, const Tolerance& tolerance,
                  const Kernels& kernels) {
  const bool same_dtype = elements.dtype_a == elements.dtype_b;
  const size_t size = dtype_size(elements.dtype_a);
  if (same_dtype && kernels.equal_bytes(elements.a, elements.b, elements.count * size)) return;
  if (same_dtype && size == 1 && elements.count > kRunElements)
    return tally.merge(tally_single_bytes(elements, tolerance));
  const bool vectorised = same_dtype
                              ? has_kernel(elements.dtype_a)
                              : fits_float32(elements.dtype_a) && fits_float32(elements.dtype_b);
  if (!vectorised) return tally.merge(tally_elements(elements, tolerance));
  FastTally(tally, tolerance, kernels).run(elements);
}

}  // namespace traindiff::inline tensor
