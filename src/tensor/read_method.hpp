#pragma once

#include <array>
#include <chrono>
#include <cstdint>

namespace traindiff::inline tensor {

// Whether a thread maps its next block of a file, or copies it in small pieces. Mapping is a third
// faster where Linux caches the file in large pages, and a half slower where it uses small ones.
// Only trying tells which.
class ReadMethod {
 public:
  // Starts a block, and says which way to read it.
  bool should_map();
  void finish(uint64_t bytes);

 private:
  bool is_mapping_ = true;
  bool has_large_pages_ = true;
  uint64_t blocks_ = 0;
  std::array<double, 2> seconds_per_byte_{};  // of copying and of mapping; 0 until it is tried
  std::chrono::steady_clock::time_point started_;
  int64_t faults_before_ = 0;
};

}  // namespace traindiff::inline tensor
