#include "cuda/context.hpp"

#include <array>
#include <cstdio>
#include <string>

#include "base/error.hpp"

namespace traindiff::cuda {

std::optional<Owner> owner_of(const Driver& driver, uint64_t address) {
  Context context = nullptr;
  unsigned memory_type = 0;  // stays 0 for memory that is not CUDA's
  int ordinal = 0;
  std::array attributes = {kPointerContext, kPointerMemoryType, kPointerDevice};
  std::array<void*, 3> answers = {static_cast<void*>(&context), &memory_type, &ordinal};
  if (driver.pointer_attributes.result(3, attributes.data(), answers.data(), address) != 0 ||
      memory_type == 0) {
    return std::nullopt;
  }
  Owner owner{.context = reinterpret_cast<uintptr_t>(context)};
  driver.device(&owner.device, ordinal);
  return owner;
}

BorrowedContext::BorrowedContext(const Driver& driver, Owner owner, uint64_t stream)
    : driver_(driver), stream_(reinterpret_cast<Stream>(stream)) {
  try {
    enter(owner);
    int capturing = 0;
    const int result = driver_.is_capturing.result(stream_, &capturing);
    if (result == kImplicitCapture || (result == 0 && capturing != 0)) {
      throw Error(
          "a CUDA graph is being captured, and what it replays cannot be seen; run the training "
          "without graphs to check it");
    }
    if (result != 0) throw_driver_error(driver_.is_capturing.symbol, result);
    if (stream == 0) driver_.wait_for_context();
  } catch (...) {
    give_back();
    throw;
  }
}

void BorrowedContext::enter(Owner owner) {
  auto* context = reinterpret_cast<Context>(owner.context);
  if (context == nullptr) {
    unsigned flags = 0;
    int is_active = 0;
    driver_.primary_state(owner.device, &flags, &is_active);
    if (is_active == 0) {
      throw Error("the program has no CUDA context on device " + std::to_string(owner.device));
    }
    driver_.retain_primary(&context, owner.device);
    retained_ = owner.device;
  }
  driver_.push_context(context);
  is_pushed_ = true;
}

void BorrowedContext::give_back() noexcept {
  try {
    Context popped = nullptr;
    if (is_pushed_) driver_.pop_context(&popped);
    if (retained_) driver_.release_primary(*retained_);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "traindiff: %s\n", error.what());
  }
}

void BorrowedContext::download(uint64_t address, MutableBytes target) const {
  driver_.download(target.data(), address, target.size(), stream_);
  driver_.wait_for_stream(stream_);
}

void BorrowedContext::upload(uint64_t address, Bytes source) const {
  driver_.upload(address, source.data(), source.size(), stream_);
  driver_.wait_for_stream(stream_);
}

std::vector<std::byte> BorrowedContext::row_major(const DeviceArray& array) const {
  const Strides& strides = array.strides;
  std::vector<std::byte> memory(strides.reach());
  if (!memory.empty()) download(array.address + strides.lowest(), memory);
  if (strides.is_row_major()) return memory;
  std::vector<std::byte> gathered(strides.size());
  strides.gather(memory.data() - strides.lowest(), gathered.data());
  return gathered;
}

}  // namespace traindiff::cuda
