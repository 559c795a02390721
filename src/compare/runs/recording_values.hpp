#pragma once

#include <map>
#include <optional>

#include "compare/runs/recording_divergence.hpp"
#include "recording/value_index.hpp"
#include "result/report.hpp"
#include "tensor/difference.hpp"
#include "tensor/tensor.hpp"

namespace traindiff::compare {

// The values that one recording has stored.
class RecordedValues {
 public:
  explicit RecordedValues(const Recording& recording)
      : recording_(recording), index_(recording.folder()) {}

  // Nothing unless values are there and have the digest that the log promises.
  std::optional<Tensor> find(const Sighting& sighting);
  std::optional<Tensor> find(const Digest& digest, const TensorType& type) const;
  const ValueIndex& index() const { return index_; }
  // An open file keeps its place on the disk after it is removed.
  void close_files() {
    index_.close_files();
    opened_.clear();
  }

 private:
  const std::multimap<std::string, Tensor>& tensors_in(const fs::path& folder);

  const Recording& recording_;
  ValueIndex index_;
  std::map<fs::path, std::multimap<std::string, Tensor>> opened_;
};

// With the deviation, if both sides have stored their values, or one has measured it.
TensorRow row_of(const Mismatch& mismatch, RecordedValues& in_a, RecordedValues& in_b,
                 const Tolerance& tolerance);

// The same for a row that has only its digests, such as that of a saved copy of a parameter.
void size_by_digests(TensorRow& row, const RecordedValues& in_a, const RecordedValues& in_b,
                     const Tolerance& tolerance);

}  // namespace traindiff::compare
