#pragma once

#include <compare>
#include <optional>
#include <vector>

#include "cuda/device_array.hpp"
#include "cuda/driver.hpp"
#include "tensor/bytes.hpp"

namespace traindiff::cuda {

// Whose memory an address is.
struct Owner {
  int device = 0;
  uintptr_t context = 0;  // 0 for pools and mapped ranges, which belong to the device

  auto operator<=>(const Owner&) const = default;
};

// Nothing if the driver does not know the address.
std::optional<Owner> owner_of(const Driver& driver, uint64_t address);

// Makes the training's own context current while it lives. It throws an Error rather than create a
// context, or disturb the capture of a CUDA graph.
class BorrowedContext {
 public:
  // `stream` is as in DeviceArray.
  BorrowedContext(const Driver& driver, Owner owner, uint64_t stream);
  BorrowedContext(const BorrowedContext&) = delete;
  BorrowedContext& operator=(const BorrowedContext&) = delete;
  ~BorrowedContext() { give_back(); }

  const Driver& driver() const { return driver_; }
  Stream stream() const { return stream_; }

  // These come after the stream's earlier work, and have finished when they return.
  void download(uint64_t address, MutableBytes target) const;
  void upload(uint64_t address, Bytes source) const;
  std::vector<std::byte> row_major(const DeviceArray& array) const;

 private:
  void enter(Owner owner);
  void give_back() noexcept;

  const Driver& driver_;
  Stream stream_;
  std::optional<int> retained_;  // the device whose primary context this is
  bool is_pushed_ = false;
};

}  // namespace traindiff::cuda
