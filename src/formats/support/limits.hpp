#pragma once

#include <cstdint>
#include <string_view>

#include "tensor/dtype.hpp"

// What a file may ask of us. docs/limits.md states these; keep the two in step.
namespace traindiff::formats {

inline constexpr uint64_t kMostHeaderBytes = 100'000'000;
inline constexpr size_t kMostNesting = 200;
inline constexpr size_t kMostAxes = 64;
inline constexpr uint64_t kMostElements = uint64_t{1} << 36U;
// Tensors, shards or archive members.
inline constexpr uint64_t kMostEntries = 2'000'000;
// Objects in a pickle, a msgpack tree or a JSON text.
inline constexpr uint64_t kMostObjects = 20'000'000;
inline constexpr uint64_t kMostNameBytes = 250'000'000;
// Compressions and archives around one another.
inline constexpr size_t kMostPackings = 5;
// What one file may unpack to: this much, and so many times its own size.
inline constexpr uint64_t kFreeUnpackedBytes = uint64_t{2} << 30U;
inline constexpr uint64_t kMostUnpackedRatio = 100;
// A file or folder in an archive counts as this much, since even an empty one takes time.
inline constexpr uint64_t kBytesForMember = 4096;
// The earlier output that a codec may refer to, which is held in memory.
inline constexpr uint64_t kMostWindowBytes = uint64_t{2} << 30U;
// XGBoost's and LightGBM's files, which are held in memory.
inline constexpr uint64_t kMostTreeModelBytes = uint64_t{2} << 30U;

// Each throws an Error that states the limit.
void check_limit(uint64_t amount, uint64_t limit, std::string_view unit);
void check_header_size(uint64_t bytes);
void check_nesting(size_t depth);

// The number of elements, if the shape is valid and within the limits.
uint64_t checked_element_count(const Shape& shape);

// Throws an Error instead of wrapping round.
uint64_t checked_product(uint64_t left, uint64_t right);

}  // namespace traindiff::formats
