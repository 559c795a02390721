#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tensor/digest.hpp"

namespace traindiff::formats {

// What a difference in a value means, from the weightiest to the lightest. Recordings store these
// numbers.
enum class Standing : uint8_t {
  kResult,
  kSetting,  // counts, unless the two sides were given other commands or variables
  kDoubtful,
  kBookkeeping,
};

// Something saved that is no tensor: a number, a text, or all those under one name in a file, such
// as a column. It holds nothing that looks secret.
struct PlainValue {
  std::string name;
  std::string text;  // to show
  Standing standing = Standing::kResult;
  Digest essence;               // without time stamps and run ids
  std::optional<Digest> exact;  // with them; a hash list or a baseline has none
  std::vector<double> numbers;  // if it is all numbers, and not too many
};

// What is known of the run that saved a file.
struct SavingRun {
  double started = 0;  // in seconds since 1970; 0 if there is no run, as for `diff` on folders
  double ended = 0;
  std::vector<std::string> ids;  // words that are only this run's, such as its folders' names
  std::set<std::string, std::less<>> uuids;  // that it made up, by their first eight digits
  std::vector<double> made_up_starts;        // of the clock that an experiment gave it
};

}  // namespace traindiff::formats
