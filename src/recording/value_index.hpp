#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "base/files.hpp"
#include "tensor/deviation.hpp"
#include "tensor/digest.hpp"
#include "tensor/dtype.hpp"
#include "tensor/source.hpp"

namespace traindiff::inline recording {

// Two values of one type, each known by its digest.
struct ValuePair {
  Digest a;
  Digest b;
  DType dtype = DType::kFloat32;
  Shape shape;

  auto operator<=>(const ValuePair&) const = default;
};

// Where a recording has each value, by its digest; and the deviations that were measured in place
// of storing one. All processes of a run add to it, which is how no value is stored twice.
class ValueIndex {
 public:
  // An empty one, if the recording has none.
  explicit ValueIndex(fs::path recording);

  bool has(const Digest& digest) const;
  // Null if it was not stored, or its file is gone. The bytes are not checked.
  SourcePtr find(const Digest& digest) const;
  std::optional<Deviation> deviation(const ValuePair& pair) const;
  void close_files() const { opened_.clear(); }
  uint64_t stored_bytes() const { return stored_bytes_; }
  // Whether a value was left out for lack of room.
  bool has_overflowed() const { return has_overflowed_; }

  // Runs `work` with the index up to date, and all other writers kept out. Only `work` may call
  // the functions below.
  void edit(const std::function<void()>& work);
  void add(const Digest& digest, const fs::path& file, uint64_t offset, uint64_t size);
  void add_deviation(const ValuePair& pair, const Deviation& deviation);
  void add_overflow();
  void drop(const fs::path& file);

 private:
  struct Location {
    std::string file;  // below the recording
    uint64_t offset;
    uint64_t size;
  };

  void read_new_lines();
  void apply(const std::string& line);
  void append(const std::string& line);

  fs::path recording_;
  std::unique_ptr<ValueIndex> lender_;
  uint64_t read_up_to_ = 0;
  std::string unwritten_;
  std::map<Digest, Location> locations_;
  std::map<ValuePair, Deviation> deviations_;
  uint64_t stored_bytes_ = 0;
  bool has_overflowed_ = false;
  mutable std::map<std::string, SourcePtr> opened_;
};

}  // namespace traindiff::inline recording
