#pragma once

#include <optional>
#include <string>
#include <vector>

namespace traindiff::inline result {

// A setting or a fact that is not the same on two sides.
struct Change {
  std::string name;
  std::optional<std::string> a;
  std::optional<std::string> b;
  std::string sentence;  // where the name and the values alone would puzzle
};

// "NAME (1 vs 2) and OTHER (unset vs 3)".
std::string describe(const std::vector<Change>& changes, const std::string& absent = "unset",
                     size_t most = 4);

}  // namespace traindiff::inline result
