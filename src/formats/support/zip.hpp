#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tensor/source.hpp"

namespace traindiff::formats {

// The members of a zip or zip64 archive. Unlike libzip, it tells where a stored member lies in the
// file, so that the member can be mapped and read by many threads.
class ZipArchive {
 public:
  struct Member {
    std::string name;
    uint16_t flags = 0;
    uint16_t method = 0;
    uint32_t crc32 = 0;
    uint64_t packed_size = 0;
    uint64_t size = 0;
    uint64_t header_offset = 0;
  };

  explicit ZipArchive(SourcePtr source);

  // In the order of the archive. Of members with one name, the last replaces the others.
  const std::vector<Member>& members() const { return members_; }
  bool contains(const std::string& name) const { return by_name_.contains(name); }
  // For one thread at a time; what it returns is for any number.
  SourcePtr open(const std::string& name) const;

 private:
  SourcePtr source_;
  Reader read_headers_;
  std::vector<Member> members_;
  std::unordered_map<std::string, size_t> by_name_;
};

bool looks_like_zip(std::string_view head);

}  // namespace traindiff::formats
