#pragma once

#include <map>
#include <set>

#include "commands/compare/inference/sides.hpp"

namespace traindiff::commands::parity::inference {

// The lines of B's code whose text A's code does not have. A fault is likeliest to be on one of
// them.
class OwnLines {
 public:
  OwnLines(const PassLog& a, const PassLog& b);

  // The innermost of a stack; "" for none, here and below.
  std::string among(std::span<const std::string> stack) const;
  // The first whose code suits. Imports and comments do not.
  std::string first(const std::function<bool(const std::string& code)>& suits) const;
  // The first that has this word.
  std::string with_word(const std::string& word) const;
  // The first below a line in its file.
  std::string after(const std::string& line) const;
  // Whether A does not run the line's file at all.
  bool is_in_own_file(const std::string& line) const;

 private:
  std::set<std::string> files_of_a_;
  std::vector<std::pair<std::string, std::string>> lines_;  // "b.py:12", and its code
};

}  // namespace traindiff::commands::parity::inference
