#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.hpp"
#include "tensor/bytes.hpp"
#include "tensor/digest.hpp"
#include "tensor/dtype.hpp"

// The values that a run is to start from, in place of its own. Each record of the file is a
// name and row-major bytes, both after a 64-bit length.
namespace traindiff::inline recording {

// Moves each number of a value that the launcher does not have, up or down by chance.
struct Jitter {
  Digest digest;  // of the value to move, so that it is moved only once
  uint64_t seed = 0;
  int64_t ulps = 0;  // a negative number mirrors every move
  DType dtype = DType::kFloat32;

  void apply(MutableBytes value) const;
};

class StartWriter {
 public:
  explicit StartWriter(fs::path path);

  void add(std::string_view name, std::string_view bytes);
  void add(const std::string& name, const Jitter& jitter);

 private:
  fs::path path_;
  FileDescriptor file_;
};

class StartValues {
 public:
  // Holds nothing if there is no such file.
  explicit StartValues(fs::path path);

  // 0 where there is no value of that name.
  uint64_t size_of(const std::string& name) const;
  // A larger `out` gets copies in a row, as for a tensor that is replicated along its first axis.
  // False, with `out` untouched, where there is no value that fits.
  bool read(const std::string& name, MutableBytes out) const;
  std::optional<Jitter> jitter(const std::string& name) const;

 private:
  struct Range {
    uint64_t offset = 0;
    uint64_t size = 0;
  };

  fs::path path_;
  std::map<std::string, Range> ranges_;
};

}  // namespace traindiff::inline recording
