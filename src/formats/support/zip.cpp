#include "formats/support/zip.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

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
constexpr uint16_t kEndMarkerFlag = 2;  // of LZMA
enum Method : uint16_t {
  kStored = 0,
  kDeflated = 8,
  kDeflate64 = 9,
  kBzip2 = 12,
  kLzma = 14,
  kZstandard = 93,
  kXz = 95,
};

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

// Its name goes to the end of `names`, which has the room for it.
ZipArchive::Member read_member(Cursor& directory, std::vector<char>& names) {
  ZipArchive::Member member;
  expect_signature(directory.bytes(8), kCentralHeader);
  member.flags = directory.number<uint16_t>();
  member.method = directory.number<uint16_t>();
  constexpr uint32_t kFirstDay = 0x21U << 16U;  // 1 January 1980
  member.is_dated = directory.number<uint32_t>() > kFirstDay;
  member.crc32 = directory.number<uint32_t>();
  member.packed_size = directory.number<uint32_t>();
  member.size = directory.number<uint32_t>();
  const auto name_size = directory.number<uint16_t>();
  const auto extra_size = directory.number<uint16_t>();
  const auto comment_size = directory.number<uint16_t>();
  directory.skip(6);  // the disk, and the attributes that are not Unix's
  member.is_link = S_ISLNK(directory.number<uint16_t>());
  member.header_offset = directory.number<uint32_t>();
  const std::string_view name = directory.bytes(name_size);
  member.name = {names.data() + names.size(), name.size()};
  names.insert(names.end(), name.begin(), name.end());
  apply_zip64(directory.bytes(extra_size), member);
  directory.skip(comment_size);
  return member;
}

// Zip puts a version before LZMA's five bytes of settings, where a .lzma file has the size after.
SourcePtr as_lzma_file(const SourcePtr& packed, const ZipArchive::Member& member) {
  Cursor cursor(packed, 4);
  std::string header(cursor.bytes(5));
  append_bytes<uint64_t>(header, (member.flags & kEndMarkerFlag) != 0 ? UINT64_MAX : member.size);
  return concatenate({memory_source(std::move(header)), cursor.take(cursor.left())});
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
  check_limit(place.size, kMostNameBytes + kMostEntries * kCentralHeaderBytes,
              "bytes of directory");
  names_.reserve(place.size);
  members_.reserve(most_members);
  slot_count_ = 2 * most_members + 1;
  slots_ = std::make_unique<uint32_t[]>(slot_count_);
  while (directory.left() > 0) {
    check_limit(members_.size() + 1, kMostEntries, "members");
    const Member member = read_member(directory, names_);
    uint32_t& slot = slot_of(member.name);
    if (slot == 0) {
      members_.emplace_back();
      slot = static_cast<uint32_t>(members_.size());
    }
    members_[slot - 1] = member;
  }
}

uint32_t& ZipArchive::slot_of(std::string_view name) const {
  size_t at = std::hash<std::string_view>()(name) % slot_count_;
  while (slots_[at] != 0 && members_[slots_[at] - 1].name != name) at = (at + 1) % slot_count_;
  return slots_[at];
}

const ZipArchive::Member* ZipArchive::find(std::string_view name) const {
  const uint32_t slot = slot_of(name);
  return slot != 0 ? &members_[slot - 1] : nullptr;
}

SourcePtr ZipArchive::open(std::string_view name) const {
  if (const Member* member = find(name)) return open(*member);
  throw Error(fmt::format("the archive lacks its member '{}'", name));
}

SourcePtr ZipArchive::open(const Member& member) const {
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
    case kBzip2:
      return decompressed(packed, Codec::kBzip2, member.size, member.crc32);
    case kLzma:
      return decompressed(as_lzma_file(packed, member), Codec::kLzma, member.size, member.crc32);
    case kXz:
      return decompressed(packed, Codec::kLzma, member.size, member.crc32);
    case kZstandard:
      return decompressed(packed, Codec::kZstd, member.size, member.crc32);
    default:
      throw Error(fmt::format(
          "its member '{}' is compressed with {}, which is not supported; unzip it first",
          member.name,
          member.method == kDeflate64 ? "Deflate64" : fmt::format("method {}", member.method)));
  }
}

bool looks_like_zip(std::string_view head) {
  return head.starts_with(kLocalHeader) || head.starts_with(kEnd);
}

}  // namespace traindiff::formats
