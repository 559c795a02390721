#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "recording/recording.hpp"

namespace traindiff::inline recording {

// The values that chance gave one run. python/traindiff/core/tape.py writes them.
class Tapes {
 public:
  // Throws an Error if they are damaged.
  explicit Tapes(const Recording& run);

  // One note for each key that has values, in the order of their first use.
  const std::vector<note::Chance>& lines() const { return lines_; }
  // Those of either run whose values differ.
  std::vector<note::Chance> differing_from(const Tapes& other) const;
  size_t count_of(int64_t key) const;

  // As a replay is given them.
  std::string text_of(int64_t key) const;

 private:
  std::vector<std::string_view> values_of(const note::Chance& line) const;

  std::vector<note::Chance> lines_;
  std::map<int64_t, std::vector<std::string>> rows_;  // sorted
};

}  // namespace traindiff::inline recording
