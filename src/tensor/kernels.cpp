// Compiled once for each instruction set, like chunk_hash.cpp and with the same care. Highway's own
// dispatch needs its shared library, which spends 6 ms on a timer whenever a program starts.
#include "tensor/kernels.hpp"

#define HWY_COMPILE_ONLY_STATIC
#define HWY_IS_DEBUG_BUILD 0
#define HWY_BROKEN_EMU128 0  // The baseline needs vectors of several lanes; the tests check it.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace traindiff::inline tensor {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;

constexpr size_t kPrefetchBytes = 2048;

// Intel's prefetchers stop at each page. AMD's do better alone than with our hints.
bool wants_hints() {
#if defined(__x86_64__)
  return __builtin_cpu_is("amd") == 0;
#else
  return true;
#endif
}

// 16-bit floats have few ratios, so the largest recurs everywhere and must not pass for a record.
constexpr double kCoarseRatioMargin = 1 + 0x1p-22;

// Each format hands two vectors of its bits to `visit` as floats, and loads its elements as floats.
struct Float32 {
  using Word = int32_t;
  static constexpr Word kInfinity = 0x7F800000;
  static constexpr uint64_t kStepsToDouble = 1U << 23U;
  static constexpr double kRatioMargin = 1 - 0x1p-22;

  template <class Words, class Visit>
  static void as_floats(Words first, Words second, Visit visit) {
    visit(hn::BitCast(Floats(), first), hn::BitCast(Floats(), second));
  }

  template <class Tag>
  static auto widen(Tag floats, const std::byte* at) {
    return hn::LoadU(floats, reinterpret_cast<const float*>(at));
  }
};

struct BFloat16 {
  using Word = int16_t;
  static constexpr Word kInfinity = 0x7F80;
  static constexpr uint64_t kStepsToDouble = 1U << 7U;
  static constexpr double kRatioMargin = kCoarseRatioMargin;

  template <class Words, class Visit>
  static void as_floats(Words first, Words second, Visit visit) {
    const hn::ScalableTag<uint32_t> pairs;
    const auto even = [&](Words words) {
      return hn::BitCast(Floats(), hn::ShiftLeft<16>(hn::BitCast(pairs, words)));
    };
    const auto odd = [&](Words words) {
      return hn::BitCast(Floats(), hn::And(hn::BitCast(pairs, words), hn::Set(pairs, 0xFFFF0000)));
    };
    visit(even(first), even(second));
    visit(odd(first), odd(second));
  }

  template <class Tag>
  static auto widen(Tag floats, const std::byte* at) {
    const auto words =
        hn::LoadU(hn::Rebind<uint16_t, Tag>(), reinterpret_cast<const uint16_t*>(at));
    return hn::BitCast(floats,
                       hn::ShiftLeft<16>(hn::PromoteTo(hn::Rebind<uint32_t, Tag>(), words)));
  }
};

struct Float16 {
  using Word = int16_t;
  static constexpr Word kInfinity = 0x7C00;
  static constexpr uint64_t kStepsToDouble = 1U << 10U;
  static constexpr double kRatioMargin = kCoarseRatioMargin;

  template <class Words, class Visit>
  static void as_floats(Words first, Words second, Visit visit) {
    const hn::Half<hn::DFromV<Words>> half;
    const auto wide = [](auto words) {
      return hn::PromoteTo(Floats(), hn::BitCast(hn::Rebind<hwy::float16_t, Floats>(), words));
    };
    visit(wide(hn::LowerHalf(half, first)), wide(hn::LowerHalf(half, second)));
    visit(wide(hn::UpperHalf(half, first)), wide(hn::UpperHalf(half, second)));
  }

  template <class Tag>
  static auto widen(Tag floats, const std::byte* at) {
    return hn::PromoteTo(floats, hn::LoadU(hn::Rebind<hwy::float16_t, Tag>(),
                                           reinterpret_cast<const hwy::float16_t*>(at)));
  }
};

template <class Tag, class Vector>
auto largest(Tag tag, Vector vector) {
  return hn::GetLane(hn::MaxOfLanes(tag, vector));
}

float rounded_down(double value) {
  const auto nearest = static_cast<float>(value);
  return nearest > value ? __builtin_nextafterf(nearest, 0) : nearest;
}

// Counts the mismatches, finds their distance in ULP and whether all is finite. Returns whether
// any may exceed the known maxima, which single precision can rule out at twice the speed.
template <typename Format, bool kHints>
bool screen(const KernelInput& input, KernelResult& result) {
  using Word = typename Format::Word;
  const hn::ScalableTag<Word> words;
  const hn::RebindToUnsigned<decltype(words)> distances;
  const Floats floats;
  const auto* const a = reinterpret_cast<const Word*>(input.a);
  const auto* const b = reinterpret_cast<const Word*>(input.b);
  const size_t count = input.count;
  const auto magnitude = hn::Set(words, hwy::LimitsMax<Word>());
  const auto known_rel =
      hn::Set(floats, static_cast<float>(input.known_max_rel * Format::kRatioMargin));
  auto max_distance = hn::Zero(floats);
  auto ratio_signs = hn::Zero(hn::RebindToUnsigned<Floats>());
  // `smaller` is negative where the signs differ.
  const auto test = [&](auto larger, auto smaller) {
    const auto distance = hn::Sub(larger, smaller);
    max_distance = hn::Max(max_distance, distance);
#if HWY_NATIVE_FMA
    // It has the sign of the exact result, even where that is too small to be a float.
    const auto is_record = hn::MulSub(known_rel, larger, distance);
#else
    const auto is_record = hn::VecFromMask(
        floats,
        hn::And(hn::Gt(distance, hn::Zero(floats)), hn::Ge(distance, hn::Mul(known_rel, larger))));
#endif
    ratio_signs = hn::Or(ratio_signs, hn::BitCast(hn::RebindToUnsigned<Floats>(), is_record));
  };
  auto max_magnitude = hn::Zero(words);
  auto max_ulp = hn::Zero(distances);
  size_t equal = 0;
  for (size_t i = 0; i < count; i += hn::Lanes(words)) {
    if constexpr (kHints) {
      __builtin_prefetch(a + i + kPrefetchBytes / sizeof(Word));
      __builtin_prefetch(b + i + kPrefetchBytes / sizeof(Word));
    }
    const auto x = hn::LoadU(words, a + i);
    const auto y = hn::LoadU(words, b + i);
    const auto larger = hn::Max(hn::And(x, magnitude), hn::And(y, magnitude));
    const auto smaller = hn::Min(hn::And(x, magnitude), hn::And(y, magnitude));
    const auto opposite = hn::BroadcastSignBit(hn::Xor(x, y));
    // Magnitudes count the floats from zero, so the distance is their difference or their sum.
    max_ulp = hn::Max(
        max_ulp, hn::Sub(hn::BitCast(distances, larger),
                         hn::BitCast(distances, hn::Sub(hn::Xor(smaller, opposite), opposite))));
    max_magnitude = hn::Max(max_magnitude, larger);
    equal += hn::CountTrue(words, hn::Eq(x, y));
    Format::as_floats(larger, hn::Or(smaller, hn::AndNot(magnitude, opposite)), test);
  }
  result.all_finite = largest(words, max_magnitude) < Format::kInfinity;
  result.mismatched = count - equal;
  result.max_ulp = largest(distances, max_ulp);
  // Within a factor of two, a subtraction is exact, so a distance that ties is no record.
  const float distance = largest(floats, max_distance);
  const float known_abs = rounded_down(input.known_max_abs);
  return distance > known_abs ||
         (distance == known_abs && result.max_ulp > Format::kStepsToDouble) ||
         largest(hn::RebindToUnsigned<Floats>(), ratio_signs) > INT32_MAX;
}

// In double precision, where the difference of two floats cannot overflow and is seldom rounded.
template <typename Format, bool kCheckBound>
void measure(const KernelInput& input, KernelResult& result) {
  constexpr size_t kSize = sizeof(typename Format::Word);
  // Keeps a ratio that only equals the record from looking larger through rounding.
  constexpr double kMargin = 1 + 0x1p-50;
  const hn::ScalableTag<double> doubles;
  const hn::Rebind<float, decltype(doubles)> floats;
  const auto atol = hn::Set(doubles, input.atol);
  const auto rtol = hn::Set(doubles, input.rtol);
  const std::byte* const a = input.a;
  const std::byte* const b = input.b;
  const size_t size = input.count * kSize;
  double max_rel = input.known_max_rel;
  auto record = hn::Set(doubles, max_rel * kMargin);
  auto max_abs = hn::Zero(doubles);
  auto excess = hn::Zero(doubles);
  for (size_t at = 0; at < size; at += hn::Lanes(doubles) * kSize) {
    const auto x = hn::PromoteTo(doubles, Format::widen(floats, a + at));
    const auto y = hn::PromoteTo(doubles, Format::widen(floats, b + at));
    const auto distance = hn::Abs(hn::Sub(x, y));
    const auto larger = hn::Max(hn::Abs(x), hn::Abs(y));
    max_abs = hn::Max(max_abs, distance);
    const auto is_record = hn::Gt(distance, hn::Mul(record, larger));
    if (HWY_UNLIKELY(!hn::AllFalse(doubles, is_record))) {
      max_rel = largest(doubles, hn::IfThenElseZero(is_record, hn::Div(distance, larger)));
      record = hn::Set(doubles, max_rel * kMargin);
    }
    if constexpr (kCheckBound) {
      excess = hn::Max(excess, hn::Sub(distance, hn::Add(atol, hn::Mul(rtol, hn::Abs(y)))));
    }
  }
  result.max_abs = largest(doubles, max_abs);
  result.max_rel = max_rel;
  result.within_bound = kCheckBound && largest(doubles, excess) <= 0;
}

template <typename Format>
KernelResult compare(const KernelInput& input) {
  KernelResult result{};
  const bool may_exceed =
      wants_hints() ? screen<Format, true>(input, result) : screen<Format, false>(input, result);
  if (result.all_finite && input.check_bound) {
    measure<Format, true>(input, result);
  } else if (result.all_finite && may_exceed) {
    measure<Format, false>(input, result);
  }
  return result;
}

KernelResult compare_floats(const KernelInput& input) {
  if (input.dtype == DType::kFloat32) return compare<Float32>(input);
  return input.dtype == DType::kBFloat16 ? compare<BFloat16>(input) : compare<Float16>(input);
}

// One core fetches several streams from memory faster than it fetches one, as memcmp does.
template <bool kHints>
bool equal_bytes(const std::byte* first, const std::byte* second, size_t size) {
  constexpr size_t kStreams = 4;
  constexpr size_t kLine = 64;
  const hn::ScalableTag<uint8_t> octets;
  const auto* const a = reinterpret_cast<const uint8_t*>(first);
  const auto* const b = reinterpret_cast<const uint8_t*>(second);
  const size_t length = size / (kStreams * kLine) * kLine;
  for (size_t line = 0; line < length; line += kLine) {
    auto differences = hn::Zero(octets);
#pragma GCC unroll 4
    for (size_t stream = 0; stream < kStreams; ++stream) {
      const size_t at = line + stream * length;
      if constexpr (kHints) {
        __builtin_prefetch(a + at + kPrefetchBytes / 2, 0, 2);
        __builtin_prefetch(b + at + kPrefetchBytes / 2, 0, 2);
      }
#pragma GCC unroll 4
      for (size_t i = 0; i < kLine; i += hn::Lanes(octets)) {
        differences = hn::Or(differences,
                             hn::Xor(hn::LoadU(octets, a + at + i), hn::LoadU(octets, b + at + i)));
      }
    }
    if (!hn::AllTrue(octets, hn::Eq(differences, hn::Zero(octets)))) return false;
  }
  const size_t done = kStreams * length;
  return done == size || __builtin_memcmp(a + done, b + done, size - done) == 0;
}

}  // namespace

Kernels TRAINDIFF_VARIANT() {
  return {HWY_STR(TRAINDIFF_VARIANT), wants_hints() ? &equal_bytes<true> : &equal_bytes<false>,
          &compare_floats};
}

}  // namespace traindiff::inline tensor
HWY_AFTER_NAMESPACE();
