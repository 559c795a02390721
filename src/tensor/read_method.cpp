#include "tensor/read_method.hpp"

#include <sys/resource.h>

#include <algorithm>

namespace traindiff::inline tensor {
namespace {

int64_t page_faults() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}

}  // namespace

bool ReadMethod::should_map() {
  constexpr uint64_t kBlocksBetweenTries = 32;
  const bool is_mapping_faster = seconds_per_byte_[1] <= seconds_per_byte_[0];
  const bool tries_other = ++blocks_ % kBlocksBetweenTries == 0;
  is_mapping_ = has_large_pages_ || is_mapping_faster != tries_other;
  faults_before_ = page_faults();
  started_ = std::chrono::steady_clock::now();
  return is_mapping_;
}

void ReadMethod::finish(uint64_t bytes) {
  constexpr uint64_t kBytesPerFault = uint64_t{128} << 10U;  // Small pages come 64 KiB at a time.
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - started_;
  const double cost = took.count() / static_cast<double>(bytes);
  // One block that was interrupted must not decide.
  double& known = seconds_per_byte_[is_mapping_ ? 1 : 0];
  known = known == 0 ? cost : std::min(cost, known * 1.1);
  if (is_mapping_)
    has_large_pages_ =
        static_cast<uint64_t>(page_faults() - faults_before_) * kBytesPerFault < bytes;
}

}  // namespace traindiff::inline tensor
