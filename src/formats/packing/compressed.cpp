#include "formats/packing/compressed.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/support/decompress.hpp"
#include "formats/support/scratch.hpp"

namespace traindiff::formats {
namespace {

using namespace std::string_view_literals;

struct Compression {
  std::string_view name;
  Codec codec;
  std::string_view magic;
  // Other files, even texts, may start so; the start must then unpack, too.
  bool is_weak = false;
};

constexpr auto kCompressions = std::to_array<Compression>({
    {"gzip", Codec::kZlib, "\x1F\x8B\x08"},
    {"zstd", Codec::kZstd, "\x28\xB5\x2F\xFD"},
    {"zstd", Codec::kZstd, "\x50\x2A\x4D\x18"},  // a skippable frame, with which pzstd starts
    {"xz", Codec::kLzma, "\xFD\x37zXZ\0"sv},
    {"lz4", Codec::kLz4, "\x04\x22\x4D\x18"},
    {"bzip2", Codec::kBzip2, "BZh", true},
    {"lzma", Codec::kLzma, "\x5D\0\0"sv, true},
    {"zlib", Codec::kZlib, "\x78\x01", true},
    {"zlib", Codec::kZlib, "\x78\x5E", true},
    {"zlib", Codec::kZlib, "\x78\x9C", true},
    {"zlib", Codec::kZlib, "\x78\xDA", true},
});

constexpr size_t kLongestMagic = 6;

const Compression* by_magic(std::string_view head) {
  const auto* found =
      std::find_if(kCompressions.begin(), kCompressions.end(),
                   [&](const Compression& each) { return head.starts_with(each.magic); });
  return found != kCompressions.end() ? found : nullptr;
}

const Compression& compression_in(const Source& file) {
  const Compression* found = by_magic(read_start(file, kLongestMagic));
  if (found == nullptr) throw Error("it is not compressed");
  return *found;
}

bool starts_soundly(std::string_view head, Codec codec) try {
  std::string room(head.size(), '\0');
  MutableBytes out = std::as_writable_bytes(std::span(room));
  make_decoder(codec)->step(head, out);
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace

fs::path without_compression_suffix(fs::path name) {
  const std::string suffix = lower_case(name.extension());
  if (suffix == ".tgz") return name.replace_extension(".tar");
  if (std::count(kCompressionSuffixes.begin(), kCompressionSuffixes.end(), suffix) > 0)
    name.replace_extension();
  return name;
}

bool looks_compressed(std::string_view head) {
  const Compression* found = by_magic(head);
  return found != nullptr && (!found->is_weak || starts_soundly(head, found->codec));
}

std::string_view compression_of(const Source& file) { return compression_in(file).name; }

std::string unpacked_start(const SourcePtr& file, size_t most) {
  std::string start(most, '\0');
  size_t made = 0;
  try {
    Decompressor stream(file, compression_in(*file).codec);
    // In growing steps, so that damage further on leaves what came before it.
    for (size_t wanted = 16; made < most; wanted = std::min(made, most - made)) {
      const size_t got =
          stream.fill(std::as_writable_bytes(std::span(start)).subspan(made, wanted));
      made += got;
      if (got < wanted) break;
    }
  } catch (const Error&) {
    // Whoever unpacks the whole is told.
  }
  start.resize(made);
  return start;
}

NamedFile unpacked_file(const NamedFile& file) {
  const Nesting nesting = file.nesting.within_packing(file.content->size());
  Decompressor stream(file.content, compression_in(*file.content).codec);
  Scratch scratch;
  scratch.append([&](MutableBytes room) {
    const size_t made = stream.fill(room);
    nesting.count_unpacked(made);
    return made;
  });
  return {std::move(scratch).finish(), without_compression_suffix(file.name), nesting};
}

}  // namespace traindiff::formats
