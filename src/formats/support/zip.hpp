#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/source.hpp"

namespace traindiff::formats {

// The members of a zip or zip64 archive. Unlike libzip, it tells where a stored member lies in the
// file, so that the member can be mapped and read by many threads.
class ZipArchive {
 public:
  struct Member {
    std::string_view name;  // It lives as long as the archive.
    uint64_t packed_size = 0;
    uint64_t size = 0;
    uint64_t header_offset = 0;
    uint32_t crc32 = 0;
    uint16_t flags = 0;
    uint16_t method = 0;
    bool is_link = false;
    bool is_dated = false;  // NumPy and PyTorch give no date, so that equal saves are equal
  };

  explicit ZipArchive(SourcePtr source);

  // In the order of the archive. Of members with one name, the last replaces the others.
  const std::vector<Member>& members() const { return members_; }
  uint64_t size() const { return source_->size(); }
  bool contains(std::string_view name) const { return find(name) != nullptr; }
  // For one thread at a time; what they return is for any number.
  SourcePtr open(std::string_view name) const;
  SourcePtr open(const Member& member) const;

 private:
  const Member* find(std::string_view name) const;
  uint32_t& slot_of(std::string_view name) const;

  SourcePtr source_;
  Reader read_headers_;
  std::vector<char> names_;
  std::vector<Member> members_;
  // A hash table of positions in `members_`, counted from one. A map would take ten times the room.
  std::unique_ptr<uint32_t[]> slots_;
  size_t slot_count_ = 0;
};

bool looks_like_zip(std::string_view head);

}  // namespace traindiff::formats
