#include "formats/support/zip.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "formats/support/cursor.hpp"
#include "formats/support/decompress.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kCentralHeader = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6";
constexpr std::string_view kEnd64 = "PK\6\6";
constexpr std::string_view kEnd64Locator = "PK\6\7";
constexpr size_t kLocalHeaderBytes = 30;
constexpr size_t kCentralHeaderBytes = 46;
constexpr size_t kEndBytes = 22;
constexpr size_t kEnd64Bytes = 56;
constexpr size_t kLocatorBytes = 20;
constexpr uint16_t kEncryptedFlag = 1;
enum Method : uint16_t { kStored = 0, kDeflated = 8, kZstandard = 93 };

void expect_signature(std::string_view found, std::string_view signature) {
  if (!found.starts_with(signature)) throw Error("its zip directory is corrupt");
}

struct Directory {
  uint64_t size;
  uint64_t offset;
  uint64_t end_record;  // where the record that describes it lies
};

Directory locate_directory(const SourcePtr& source) {
  const uint64_t tail_size = std::min<uint64_t>(source->size(), kLocatorBytes + kEndBytes + 65535);
  const std::string tail = read_range(*source, source->size() - tail_size, tail_size);
  const size_t end =
      tail.size() < kEndBytes ? std::string::npos : tail.rfind(kEnd, tail.size() - kEndBytes);
  if (end == std::string::npos) {
    throw Error(
        "it is truncated: the directory that ends a zip archive is missing; save, copy or "
        "download it again");
  }
  if (end < kLocatorBytes || tail.compare(end - kLocatorBytes, 4, kEnd64Locator) != 0) {
    return {load<uint32_t>(&tail[end + 12]), load<uint32_t>(&tail[end + 16]),
            source->size() - tail_size + end};
  }
  const uint64_t end64_offset = source->size() - tail_size + end - kLocatorBytes - kEnd64Bytes;
  const std::string end64 = read_range(*source, end64_offset, kEnd64Bytes);
  expect_signature(end64, kEnd64);
  return {load<uint64_t>(&end64[40]), load<uint64_t>(&end64[48]), end64_offset};
}

// The zip64 field holds only those values that overflowed, in this order.
void apply_zip64(std::string_view extra, ZipArchive::Member& member) {
  while (extra.size() >= 4) {
    const auto id = load<uint16_t>(extra.data());
    std::string_view field = extra.substr(4, load<uint16_t>(extra.data() + 2));
    extra.remove_prefix(4 + field.size());
    if (id != 1) continue;
    for (uint64_t* value : {&member.size, &member.packed_size, &member.header_offset}) {
      if (*value != UINT32_MAX || field.size() < 8) continue;
      *value = load<uint64_t>(field.data());
      field.remove_prefix(8);
    }
  }
}

ZipArchive::Member read_member(Cursor& directory) {
  ZipArchive::Member member;
  expect_signature(directory.bytes(8), kCentralHeader);
  member.flags = directory.number<uint16_t>();
  member.method = directory.number<uint16_t>();
  directory.skip(4);  // time and date
  member.crc32 = directory.number<uint32_t>();
  member.packed_size = directory.number<uint32_t>();
  member.size = directory.number<uint32_t>();
  const auto name_size = directory.number<uint16_t>();
  const auto extra_size = directory.number<uint16_t>();
  const auto comment_size = directory.number<uint16_t>();
  directory.skip(8);  // disk and attributes
  member.header_offset = directory.number<uint32_t>();
  member.name = directory.bytes(name_size);
  apply_zip64(directory.bytes(extra_size), member);
  directory.skip(comment_size);
  return member;
}

}  // namespace

ZipArchive::ZipArchive(SourcePtr source)
    : source_(std::move(source)), read_headers_(reading_ahead(*source_)) {
  const Directory place = locate_directory(source_);
  // Otherwise the offsets of an appended archive would lead into the one before it.
  if (place.offset + place.size != place.end_record) {
    throw Error(
        "its zip directory is out of place: the file is truncated, or several archives were "
        "written into it");
  }
  Cursor directory(slice(source_, place.offset, place.size));
  const uint64_t most_members = std::min(place.size / kCentralHeaderBytes, kMostEntries);
  by_name_.reserve(most_members);
  members_.reserve(most_members);
  while (directory.left() > 0) {
    check_limit(members_.size() + 1, kMostEntries, "members");
    Member member = read_member(directory);
    const auto [entry, is_new] = by_name_.emplace(member.name, members_.size());
    (is_new ? members_.emplace_back() : members_[entry->second]) = std::move(member);
  }
}

SourcePtr ZipArchive::open(const std::string& name) const {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) throw Error(fmt::format("the archive lacks its member '{}'", name));
  const Member& member = members_[found->second];
  if ((member.flags & kEncryptedFlag) != 0) throw Error("it is encrypted; unzip it first");

  // The local header's sizes may be placeholders, but only it knows its own padding.
  std::array<char, kLocalHeaderBytes> header{};
  check_range(*source_, member.header_offset, header.size());
  read_headers_(member.header_offset, std::as_writable_bytes(std::span(header)));
  expect_signature({header.data(), header.size()}, kLocalHeader);
  const uint64_t start = member.header_offset + kLocalHeaderBytes + load<uint16_t>(&header[26]) +
                         load<uint16_t>(&header[28]);
  SourcePtr packed = slice(source_, start, member.packed_size);
  switch (member.method) {
    case kStored:
      return slice(packed, 0, member.size);
    case kDeflated:
      return decompressed(packed, Codec::kDeflate, member.size, member.crc32);
    case kZstandard:
      return decompressed(packed, Codec::kZstd, member.size, member.crc32);
    default:
      throw Error(fmt::format("'{}' uses zip method {}; pack it again stored or deflated", name,
                              member.method));
  }
}

bool looks_like_zip(std::string_view head) {
  return head.starts_with(kLocalHeader) || head.starts_with(kEnd);
}

}  // namespace traindiff::formats
