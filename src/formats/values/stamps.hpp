#pragma once

#include <string>
#include <string_view>

#include "formats/values/plain_value.hpp"

namespace traindiff::formats {

// `text` with a placeholder for each time at which `run` was running, and for each of its ids
// and any temporary name. With no run, every date that has a time of day is such a time, and every
// UUID such an id.
std::string without_stamps(std::string_view text, const SavingRun& run);

inline constexpr size_t kUuidStart = 8;

std::optional<size_t> find_uuid(std::string_view text);

// Letters and digits mixed as in a random name: "3f9a1c07", "k2x8q0vd".
bool looks_like_id(std::string_view word);

}  // namespace traindiff::formats
