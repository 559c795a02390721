#pragma once

#include <string>
#include <string_view>

namespace traindiff::formats {

// What a file that starts with `head` is instead, and what to do about it.
std::string why_not_a_checkpoint(std::string_view head);

}  // namespace traindiff::formats
