#pragma once

#include <string_view>

#include "formats/support/json.hpp"

namespace traindiff::formats {

// The subset of Python's literals that npy headers use: dicts, lists, tuples, strings, integers,
// booleans and None. Tuples become arrays.
Json parse_python_literal(std::string_view text);

}  // namespace traindiff::formats
