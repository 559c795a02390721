#pragma once

#include <map>
#include <optional>
#include <vector>

#include "compare/passes/pass_log.hpp"

namespace traindiff::compare {

// What is paired between two runs: a token, or else a row.
struct Unit {
  size_t pass = 0;  // its position in the log
  int64_t row = 0;
  int64_t column = 0;
  int64_t id = 0;         // the token; or a number that equal rows share
  int64_t position = 0;   // in its sequence, without padding
  uint64_t context = 0;   // a hash of the sequence up to here
  uint64_t sequence = 0;  // and up to the end of this call
  std::optional<size_t> previous;
  bool is_last = true;  // of its row in this call
  bool is_in_constant_row = false;
};

// The inputs do not say how they are to be read, so several ways are tried.
struct Reading {
  enum class Layout : uint8_t {
    kRows,  // rows along the first axis; integers in two axes are tokens
    kTimeMajor,
    kUnbatched,
    kFrames,  // a row of floats is a sequence of vectors, padded with zeros
  };

  Layout layout = Layout::kRows;
  bool pads_front = false;
  std::optional<int64_t> padding;    // a token that no mask hides
  bool chains_single_tokens = true;  // whose model may keep its cache to itself
};

// Gives one number to rows of floats that agree up to rounding, in any layout.
class RowCatalog {
 public:
  explicit RowCatalog(double epsilon) : epsilon_(epsilon) {}

  int64_t number_of(const PassLog& log, const Array& array, const Slice& slice,
                    const Values& values);

 private:
  struct Known {
    const PassLog* log;
    const Array* array;
    Slice slice;
    int64_t number;
  };

  double epsilon_;
  std::map<Digest, int64_t> exact_;
  std::multimap<double, Known> by_size_;
};

struct Units {
  const PassLog* log = nullptr;
  Reading reading;
  std::vector<Frame> frames;  // by pass
  std::vector<Unit> all;
  bool has_chains = false;  // some call goes on from an earlier one
  bool are_tokens = false;

  const Pass& pass_of(size_t unit) const { return log->passes()[all[unit].pass]; }
  // Where the unit's own values may lie in a tensor of its pass. What a row has only once belongs
  // to its last token.
  std::vector<Slice> slices(size_t unit, const Array& array) const;
};

// The input that a pass is known by, and the one that hides its padding; either may be null.
const Array* main_input(const Pass& pass);
const Array* mask_input(const Pass& pass);

Units read_units(const PassLog& log, const Reading& reading, RowCatalog& catalog);

// All that could suit the log, but the usual one.
std::vector<Reading> other_readings(const PassLog& log);

}  // namespace traindiff::compare
