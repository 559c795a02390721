#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tensor/bytes.hpp"

// A tensor's values are a recipe, not a buffer: sources stack (a file, a range of it, inflated,
// transposed), and only the block that is being compared is ever in memory.
namespace traindiff::inline tensor {

class File;

struct FileRange {
  std::shared_ptr<const File> file;
  uint64_t offset = 0;

  bool operator==(const FileRange&) const = default;
};

class Source;
using SourcePtr = std::shared_ptr<const Source>;

// Bytes from which a source's own follow by a rule alone, which `scheme` names.
struct PackedForm {
  std::string scheme;
  SourcePtr bytes;
};

// Fills `out` with the bytes at `offset`, a range that the caller keeps inside the source, or
// throws an Error. A reader may hold state, so it belongs to one thread. It must not outlive its
// source.
using Reader = std::function<void(uint64_t offset, MutableBytes out)>;

// Immutable bytes that any number of threads can read.
class Source {
 public:
  explicit Source(uint64_t size) : size_(size) {}
  virtual ~Source() = default;

  uint64_t size() const { return size_; }
  virtual Reader open() const = 0;
  // Whether reading anywhere but forward is slow, as in a compressed stream.
  virtual bool sequential() const { return false; }
  // Set where the bytes lie in a file as they are, so that they can be mapped.
  virtual std::optional<FileRange> file_range() const { return std::nullopt; }

  // Set where unpacking is slow, so that equal tensors need not be unpacked.
  virtual std::optional<PackedForm> packed_form() const { return std::nullopt; }

 private:
  uint64_t size_;
};

// Throws an Error if the range reaches past the end of `source`.
void check_range(const Source& source, uint64_t offset, uint64_t size);

SourcePtr memory_source(std::string bytes);

// The caller keeps `bytes` alive and unchanged for as long as the source is read.
SourcePtr borrowed_source(Bytes bytes);

// Throws an Error if the range reaches past the end of `source`.
SourcePtr slice(const SourcePtr& source, uint64_t offset, uint64_t size);

SourcePtr concatenate(std::vector<SourcePtr> parts);

// Converts whole units; `first_unit` is the position of the first one in the source.
using Converter = std::function<void(Bytes in, MutableBytes out, uint64_t first_unit)>;

// `source` with every `in_unit` bytes turned into `out_unit` bytes. Name a `scheme` only if all
// conversions of that name are the same, and cannot fail.
SourcePtr converted(SourcePtr source, size_t in_unit, size_t out_unit, Converter convert,
                    std::string scheme = {});

// Fills its argument with the next bytes of a stream.
using Stream = std::function<void(MutableBytes out)>;

// Bytes that can only be made in order. `start` begins a new stream, to read again or to go back.
SourcePtr streamed(uint64_t size, std::function<Stream()> start);

// For a reader that jumps about: each holds all of a sequential `source` in memory while it lives.
SourcePtr buffered(SourcePtr source);

// As source.open(), but small reads that follow each other closely are served by one larger read.
Reader reading_ahead(const Source& source);

// Serves any range through `read_units`, which can only fill whole units from a given one on.
void read_whole_units(uint64_t offset, MutableBytes out, uint64_t unit,
                      const std::function<void(uint64_t first_unit, MutableBytes)>& read_units);

// Copies a range that is known to be small. Throws an Error if it reaches past the end.
std::string read_range(const Source& source, uint64_t offset, uint64_t size);

// Up to `most` bytes from the start.
std::string read_start(const Source& source, uint64_t most);

}  // namespace traindiff::inline tensor
