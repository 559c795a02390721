#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"

// One target for each parser, shared by libFuzzer and by the seeded run among the unit tests.
namespace traindiff::fuzz {

struct Target {
  std::string name;
  // Parses the input and reads the tensors in it. Throws an Error if the input is bad.
  std::function<void(std::string_view input)> parse;
  // Valid inputs, made from the checkpoints in tests/data.
  std::function<std::vector<std::string>()> seeds;
  bool takes_anything = false;  // What it cannot parse, it compares by its bytes.
};

const std::vector<Target>& targets();

}  // namespace traindiff::fuzz
