#include "recording/log_format.hpp"

#include <cstdio>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace traindiff::inline recording {
namespace {

constexpr std::string_view kPassesPrefix = "passes-";

}  // namespace

uint64_t frame_checksum(std::string_view frame, uint64_t previous) {
  return XXH3_64bits_withSeed(frame.data(), frame.size(), previous);
}

std::string Moment::label() const {
  const char* word = phase == Phase::kUpdate  ? "step"
                     : phase == Phase::kFinal ? "final"
                                              : "initial";
  return word + std::to_string(step);
}

std::string Place::name() const {
  return std::string(is_passes ? kPassesPrefix : "") + "rank" + std::to_string(rank) + "-lane" +
         std::to_string(lane) + "-part" + std::to_string(part);
}

std::optional<Place> Place::parse(const std::string& name) {
  Place place{.is_passes = name.starts_with(kPassesPrefix)};
  const int fields = std::sscanf(name.c_str() + (place.is_passes ? kPassesPrefix.size() : 0),
                                 "rank%9d-lane%9d-part%9d", &place.rank, &place.lane, &place.part);
  return fields == 3 && place.name() == name ? std::optional(place) : std::nullopt;
}

}  // namespace traindiff::inline recording
