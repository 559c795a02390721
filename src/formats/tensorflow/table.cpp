#include "formats/tensorflow/table.hpp"

#include <snappy-c.h>

#include <bit>
#include <functional>

#include "base/error.hpp"
#include "formats/support/crc32c.hpp"
#include "formats/support/cursor.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

constexpr uint64_t kFooterBytes = 48;
constexpr uint64_t kMagic = 0xDB4775248B80FB57;
constexpr uint32_t kCrcMask = 0xA282EAD8;

[[noreturn]] void throw_corrupt() { throw Error("its index is corrupt"); }

std::string from_snappy(const std::string& packed) {
  size_t size = 0;
  if (snappy_validate_compressed_buffer(packed.data(), packed.size()) != SNAPPY_OK ||
      snappy_uncompressed_length(packed.data(), packed.size(), &size) != SNAPPY_OK) {
    throw_corrupt();
  }
  check_header_size(size);
  std::string block(size, '\0');
  snappy_uncompress(packed.data(), packed.size(), block.data(), &size);
  return block;
}

class TableReader {
 public:
  explicit TableReader(const SourcePtr& file) : file_(file) {}

  using Visit = std::function<void(const std::string& key, std::string value)>;

  // Each key shares a prefix with the one before it. A list of offsets, of no use here, follows.
  void for_each_entry(Cursor& handle, const Visit& visit) {
    std::string block = read_block(handle);
    if (block.size() < 4) throw_corrupt();
    const uint64_t trailer = 4 * (uint64_t{load<uint32_t>(&block[block.size() - 4])} + 1);
    if (trailer > block.size()) throw_corrupt();
    block.resize(block.size() - trailer);
    std::string key;
    for (Cursor entries(memory_source(std::move(block))); entries.left() > 0;) {
      const uint64_t shared = entries.varint();
      const uint64_t unshared = entries.varint();
      const uint64_t value_size = entries.varint();
      if (shared > key.size()) throw_corrupt();
      key.resize(shared);
      key += entries.bytes(unshared);
      check_header_size(bytes_read_ += shared);
      visit(key, std::string(entries.bytes(value_size)));
    }
  }

 private:
  // The content, a byte that names its compression, and a masked checksum of both.
  std::string read_block(Cursor& handle) {
    Cursor cursor(file_, handle.varint());
    const uint64_t size = handle.varint();
    check_header_size(size);
    std::string block(cursor.bytes(size + 1));
    check_crc32c(block, std::rotl(cursor.number<uint32_t>() - kCrcMask, 15));
    const char compression = block.back();
    block.pop_back();
    if (compression > 1 || compression < 0) throw_corrupt();
    if (compression == 1) block = from_snappy(block);
    check_header_size(bytes_read_ += block.size());
    return block;
  }

  const SourcePtr& file_;
  uint64_t bytes_read_ = 0;
};

}  // namespace

bool ends_like_table(const Source& file) {
  return file.size() >= kFooterBytes &&
         load<uint64_t>(read_range(file, file.size() - 8, 8).data()) == kMagic;
}

std::map<std::string, std::string> read_table(const SourcePtr& file) {
  Cursor footer(file, file->size() - kFooterBytes);
  footer.varint();  // the place of the meta index
  footer.varint();
  std::map<std::string, std::string> table;
  TableReader reader(file);
  reader.for_each_entry(footer, [&](const std::string& /*last_key*/, std::string place) {
    Cursor handle(memory_source(std::move(place)));
    reader.for_each_entry(handle, [&](const std::string& key, std::string value) {
      if (!table.emplace(key, std::move(value)).second) throw_corrupt();
    });
  });
  return table;
}

}  // namespace traindiff::formats
