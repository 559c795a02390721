#pragma once

#include <map>
#include <optional>

#include "compare/runs/recording_divergence.hpp"
#include "result/report.hpp"
#include "tensor/difference.hpp"
#include "tensor/tensor.hpp"

namespace traindiff::compare {

// The values that one recording has stored.
class RecordedValues {
 public:
  explicit RecordedValues(const Recording& recording) : recording_(recording) {}

  // Nothing unless values are there and have the digest that the log promises.
  std::optional<Tensor> find(const Sighting& sighting);

 private:
  const std::multimap<std::string, Tensor>& tensors_in(const fs::path& folder);

  const Recording& recording_;
  std::map<fs::path, std::multimap<std::string, Tensor>> opened_;
};

// With the deviation, if both sides have stored their values.
TensorRow row_of(const Mismatch& mismatch, RecordedValues& in_a, RecordedValues& in_b,
                 const Tolerance& tolerance);

}  // namespace traindiff::compare
