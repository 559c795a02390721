#pragma once

#include <cstdint>

#include "base/files.hpp"

// Keeps recordings within --disk. Nearly all of a large one is values and copies of files, which
// only size differences, and so can be left out or removed.
namespace traindiff::workspace {

inline constexpr uint64_t kUsualDisk = uint64_t{4} << 30U;

uint64_t bytes_below(const fs::path& folder);

// What values and copies may still take in `folder`: `disk`, less what is there and a part for the
// logs to come; and at most half of the free space.
uint64_t room_in(const fs::path& folder, uint64_t disk);

// Removes the values and the copies of one recording, or of all the recordings in a folder.
void remove_values(const fs::path& recording);
void remove_values_of_runs(const fs::path& folder);

}  // namespace traindiff::workspace
