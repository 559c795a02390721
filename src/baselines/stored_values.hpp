#pragma once

#include <map>
#include <optional>
#include <string>

#include "baselines/baseline.hpp"

// The final weights, kept in a safetensors file beside a baseline. They only size differences.
namespace traindiff::baselines {

fs::path values_path(const fs::path& baseline);

// Throws an Error if `path` exists and `write_stored_values` did not write it.
void check_values_destination(const fs::path& path);

// Atomically. `baseline` is the summary of a recording.
void write_stored_values(const fs::path& path, const Baseline& baseline);

class StoredValues {
 public:
  StoredValues() = default;
  // Throws an Error if the file cannot be read.
  explicit StoredValues(const fs::path& path);

  // Nothing unless the values are there and have the item's digest.
  std::optional<Tensor> find(const Baseline::Item& item) const;

 private:
  std::multimap<std::string, Tensor> tensors_;  // by key
};

}  // namespace traindiff::baselines
