#include "workspace/disk.hpp"

#include <algorithm>

#include "recording/layout.hpp"

namespace traindiff::workspace {

uint64_t bytes_below(const fs::path& folder) {
  uint64_t total = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator file(folder, error), end; file != end;
       file.increment(error)) {
    if (const uint64_t size = file->file_size(error); !error) total += size;
  }
  return total;
}

uint64_t room_in(const fs::path& folder, uint64_t disk) {
  constexpr uint64_t kLeastForLogs = 4U << 20U;
  const uint64_t limit = disk - std::min(disk / 2, std::max(disk / 32, kLeastForLogs));
  std::error_code ignored;
  return std::min(limit - std::min(limit, bytes_below(folder)),
                  fs::space(folder, ignored).available / 2);
}

void remove_values(const fs::path& recording) {
  std::error_code ignored;
  fs::remove_all(layout::values(recording), ignored);
  fs::remove_all(layout::artifacts(recording), ignored);
}

void remove_values_of_runs(const fs::path& folder) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (fs::is_directory(layout::logs(entry.path()), ignored)) remove_values(entry.path());
  }
}

}  // namespace traindiff::workspace
