// A manifest points to the root of a B+ tree, whose nodes and values lie in data files. Records are
// stored by column: first one field of every entry, then the next.
#include "formats/orbax/ocdbt.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/support/crc32c.hpp"
#include "formats/support/cursor.hpp"
#include "formats/support/decompress.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

constexpr uint32_t kManifestMagic = 0x0CDB3A2A;
constexpr uint32_t kNodeMagic = 0x0CDB20DE;
constexpr uint64_t kZstd = 1;

using Column = std::vector<uint64_t>;

// The paths in a node are relative to the `base` of the file that holds the node.
struct DataFile {
  std::string path;
  std::string base;
};

struct NodePlace {
  DataFile file;
  uint64_t offset;
  uint64_t size;
};

[[noreturn]] void throw_corrupt() { throw Error("its OCDBT index is corrupt"); }

template <typename T>
const T& at(const std::vector<T>& items, uint64_t index) {
  if (index >= items.size()) throw_corrupt();
  return items[index];
}

Column read_column(Cursor& cursor, uint64_t count) {
  if (count > cursor.left()) throw_corrupt();
  Column column(count);
  for (uint64_t& value : column) value = cursor.varint();
  return column;
}

class OcdbtReader {
 public:
  explicit OcdbtReader(CheckpointBuilder& builder) : builder_(builder) {}

  Store read() && {
    Cursor manifest = unwrap(builder_.open_part(kOcdbtManifest), kManifestMagic);
    skip_configuration(manifest);
    const std::vector<DataFile> files = read_files(manifest, "");
    const uint64_t versions = manifest.varint();
    if (versions == 0) throw_corrupt();
    const auto latest = [&] { return read_column(manifest, versions).back(); };
    latest();  // the generation
    const auto height = static_cast<uint8_t>(manifest.bytes(versions).back());
    const uint64_t file = latest();
    const uint64_t offset = latest();
    const uint64_t size = latest();
    const uint64_t keys = latest();
    check_limit(keys, kMostEntries, "chunks");
    if (keys > 0) read_node({at(files, file), offset, size}, height, "");
    if (store_.size() != keys) throw_corrupt();
    return std::move(store_);
  }

 private:
  // A magic number, the whole length, a version, the compression, the body, and a checksum.
  Cursor unwrap(const SourcePtr& source, uint32_t magic) {
    check_header_size(source->size());
    Cursor cursor(source);
    if (cursor.big_endian(4) != magic) throw_corrupt();
    if (cursor.number<uint64_t>() != source->size()) throw Error("its OCDBT index is truncated");
    if (const uint64_t version = cursor.varint(); version != 0) {
      throw Error(fmt::format("OCDBT version {} is unknown", version));
    }
    const bool is_compressed = cursor.varint() == kZstd;
    const SourcePtr body = cursor.take(cursor.left() - 4);
    check_crc32c(read_start(*source, source->size() - 4), cursor.number<uint32_t>());
    return Cursor(is_compressed ? memory_source(decompress_header(body, Codec::kZstd)) : body);
  }

  static void skip_configuration(Cursor& manifest) {
    manifest.skip(16);  // the UUID
    if (manifest.varint() != 0) throw Error("its OCDBT manifests are numbered, unlike Orbax's");
    read_column(manifest, 2);  // the limits on inline values and on nodes
    manifest.skip(1);          // the arity of the tree of versions
    if (manifest.varint() == kZstd) manifest.skip(4);
  }

  // Strings that each share a prefix with the one before. `between` reads the columns that lie
  // between their lengths and their letters.
  std::vector<std::string> read_strings(Cursor& cursor,
                                        const std::function<void(uint64_t)>& between) {
    const uint64_t count = cursor.varint();
    const Column shared = read_column(cursor, count == 0 ? 0 : count - 1);
    const Column own = read_column(cursor, count);
    between(count);
    std::vector<std::string> strings(count);
    for (uint64_t i = 0; i < count; ++i) {
      if (i > 0) strings[i] = strings[i - 1].substr(0, shared[i - 1]);
      strings[i] += cursor.bytes(own[i]);
      count_name(strings[i].size());
    }
    return strings;
  }

  void count_name(uint64_t size) {
    constexpr uint64_t kOverhead = 32;
    check_limit(name_bytes_ += size + kOverhead, kMostNameBytes, "bytes of names");
  }

  std::vector<DataFile> read_files(Cursor& cursor, const std::string& base) {
    Column base_sizes;
    std::vector<DataFile> files;
    for (const std::string& path :
         read_strings(cursor, [&](uint64_t count) { base_sizes = read_column(cursor, count); })) {
      count_name(base.size());
      files.push_back({base + path, base + path.substr(0, base_sizes[files.size()])});
    }
    return files;
  }

  void read_node(const NodePlace& place, int height, const std::string& prefix) {
    Cursor node = unwrap(builder_.open_part(place.file.path, place.offset, place.size), kNodeMagic);
    if (node.number<uint8_t>() != height) throw_corrupt();
    const std::vector<DataFile> files = read_files(node, place.file.base);
    Column common_sizes;
    const std::vector<std::string> keys = read_strings(
        node, [&](uint64_t count) { common_sizes = read_column(node, height > 0 ? count : 0); });
    if (keys.empty()) throw_corrupt();
    if (height == 0) return read_values(node, files, keys, prefix);
    const Column file_ids = read_column(node, keys.size());
    const Column offsets = read_column(node, keys.size());
    const Column sizes = read_column(node, keys.size());
    for (size_t i = 0; i < keys.size(); ++i) {
      read_node({at(files, file_ids[i]), offsets[i], sizes[i]}, height - 1,
                prefix + keys[i].substr(0, common_sizes[i]));
    }
  }

  void read_values(Cursor& node, const std::vector<DataFile>& files,
                   const std::vector<std::string>& keys, const std::string& prefix) {
    const Column sizes = read_column(node, keys.size());
    const Column is_outside = read_column(node, keys.size());
    const uint64_t outside = keys.size() - std::count(is_outside.begin(), is_outside.end(), 0);
    const Column file_ids = read_column(node, outside);
    const Column offsets = read_column(node, outside);
    for (size_t i = 0, next = 0; i < keys.size(); ++i) {
      const SourcePtr value =
          is_outside[i] == 0
              ? node.take(sizes[i])
              : builder_.open_part(at(files, file_ids[next]).path, offsets[next], sizes[i]);
      next += is_outside[i] == 0 ? 0 : 1;
      count_name(prefix.size());
      if (!store_.emplace(prefix + keys[i], [value] { return SourcePtr(value); }).second)
        throw_corrupt();
    }
  }

  CheckpointBuilder& builder_;
  Store store_;
  uint64_t name_bytes_ = 0;
};

}  // namespace

Store read_ocdbt(CheckpointBuilder& builder) { return OcdbtReader(builder).read(); }

}  // namespace traindiff::formats
