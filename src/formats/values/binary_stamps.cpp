#include "formats/values/binary_stamps.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace traindiff::formats {
namespace {

// Positive doubles are ordered as their bits are, so one kind of range serves all encodings.
struct BitRange {
  uint64_t least;
  uint64_t most;
  DType dtype;

  bool has(uint64_t bits) const { return bits - least <= most - least; }
};

std::vector<BitRange> ranges_of(const SavingRun& run) {
  constexpr double kSlack = 2;
  constexpr double kLongestMadeUp = 86400;
  if (run.started == 0) return {};
  std::vector<std::pair<double, double>> spans = {{run.started, run.ended}};
  for (const double start : run.made_up_starts) spans.emplace_back(start, start + kLongestMadeUp);
  std::vector<BitRange> ranges;
  for (const auto& [start, end] : spans) {
    const int64_t local = fmt::localtime(static_cast<std::time_t>(start)).tm_gmtoff;
    for (const int64_t zone : std::set<int64_t>{0, local}) {
      const double least = start + static_cast<double>(zone) - kSlack;
      const double most = end + static_cast<double>(zone) + kSlack;
      ranges.push_back(
          {std::bit_cast<uint64_t>(least), std::bit_cast<uint64_t>(most), DType::kFloat64});
      for (const double unit : {1.0, 1e3, 1e6, 1e9}) {
        ranges.push_back({static_cast<uint64_t>(least * unit), static_cast<uint64_t>(most * unit),
                          DType::kInt64});
      }
    }
  }
  return ranges;
}

uint64_t bits_at(std::string_view bytes, size_t offset) {
  uint64_t bits = 0;
  std::memcpy(&bits, &bytes[offset], sizeof bits);
  return bits;
}

}  // namespace

bool is_times_of_run(const Tensor& tensor, const SavingRun& run) {
  constexpr uint64_t kMostBytes = 256U << 20U;
  if ((tensor.dtype != DType::kInt64 && tensor.dtype != DType::kFloat64) || !tensor.values ||
      tensor.values->size() == 0 || tensor.values->size() > kMostBytes)
    return false;
  const uint64_t first = bits_at(read_start(*tensor.values, sizeof first), 0);
  const std::vector<BitRange> ranges = ranges_of(run);
  const auto range = std::find_if(ranges.begin(), ranges.end(), [&](const BitRange& each) {
    return each.dtype == tensor.dtype && each.has(first);
  });
  if (range == ranges.end()) return false;
  const std::string bytes = read_start(*tensor.values, tensor.values->size());
  for (size_t at = 0; at < bytes.size(); at += sizeof first) {
    if (!range->has(bits_at(bytes, at))) return false;
  }
  return true;
}

bool holds_time_of_run(std::string_view bytes, const SavingRun& run) {
  constexpr double kMostByChance = 1e-3;
  std::vector<BitRange> ranges = ranges_of(run);
  if (ranges.empty()) return false;
  const std::tm day = fmt::localtime(static_cast<std::time_t>(run.started));
  if (bytes.find(fmt::format("{:%Y-%m-%d}", day)) != std::string_view::npos) return true;
  // Weights would fall into a wide range by chance, and four bytes beside zeros into any small one.
  std::erase_if(ranges, [&](const BitRange& range) {
    const double share = static_cast<double>(range.most - range.least) / 0x1p64;
    return range.most <= UINT32_MAX || share * static_cast<double>(bytes.size()) > kMostByChance;
  });
  for (size_t at = 0; at + sizeof(uint64_t) <= bytes.size(); ++at) {
    const uint64_t bits = bits_at(bytes, at);
    const uint64_t swapped = __builtin_bswap64(bits);  // as a pickle has it
    for (const BitRange& range : ranges) {
      if (range.has(bits) || range.has(swapped)) return true;
    }
  }
  return false;
}

}  // namespace traindiff::formats
