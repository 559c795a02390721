#pragma once

#include <string>
#include <string_view>

namespace traindiff::formats {

// Any bytes as one line of text that survives editors and terminals: as they are where that is
// safe, and otherwise in double quotes with \xHH escapes.
std::string quoted_name(std::string_view name);

// The reverse. Throws an Error if the quoting is broken.
std::string unquoted_name(std::string_view text);

}  // namespace traindiff::formats
