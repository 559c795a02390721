#pragma once

#include <string>
#include <string_view>

#include "formats/python/object.hpp"

// The ways in which pickles spell numbers and strings.
namespace traindiff::formats {

// Two's complement, little-endian, of any length.
Value integer_from_bytes(std::string_view bytes, Heap& heap);

// The lines of protocol 0.
Value integer_from_line(std::string_view line, Heap& heap);
double real_from_line(std::string_view line);
std::string string_from_quoted_line(std::string_view line);
std::string string_from_unicode_line(std::string_view line);

}  // namespace traindiff::formats
