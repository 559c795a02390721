#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace traindiff::formats {

// How deep a file lies within others, and what the outermost one may still unpack to. Everything
// within one file shares that room, so that a small file cannot ask for endless work.
class Nesting {
 public:
  // For what lies in a compressed file or an archive of this size. Throws an Error past the limit.
  Nesting within_packing(uint64_t packed_size) const;

  // For bytes that are a value of a checkpoint.
  Nesting within_value() const;

  size_t values_around() const { return values_; }

  // Throws an Error that states the limit, once the room is used up.
  void count_unpacked(uint64_t bytes) const;
  uint64_t unpacked() const { return room_->used; }

 private:
  struct Room {
    std::atomic<uint64_t> packed = 0;
    std::atomic<uint64_t> used = 0;
  };

  std::shared_ptr<Room> room_ = std::make_shared<Room>();
  size_t packings_ = 0;
  size_t values_ = 0;
};

}  // namespace traindiff::formats
