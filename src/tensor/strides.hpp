#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace traindiff::inline tensor {

// Where the row-major bytes of a tensor lie in memory, counted from its first element: in runs of
// adjacent bytes, along as few axes as describe them.
class Strides {
 public:
  struct Axis {
    uint64_t extent;
    int64_t stride;  // in bytes
  };

  // All in one run.
  explicit Strides(uint64_t size = 0) : run_(size) {}
  // `strides` are in elements, and null for row-major.
  Strides(uint64_t element_size, std::span<const int64_t> shape, const int64_t* strides);

  uint64_t run() const { return run_; }
  const std::vector<Axis>& axes() const { return axes_; }  // innermost first
  bool is_row_major() const { return axes_.empty(); }
  uint64_t size() const;

  // The memory that holds the tensor, gaps included, starts at `lowest()` and is `reach()` long.
  int64_t lowest() const;
  uint64_t reach() const;

  void gather(const std::byte* first, std::byte* row_major) const;
  void scatter(const std::byte* row_major, std::byte* first) const;

 private:
  template <typename Visit>
  void for_each_run(const Visit& visit) const;

  uint64_t run_;
  std::vector<Axis> axes_;
};

}  // namespace traindiff::inline tensor
