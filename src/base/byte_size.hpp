#pragma once

#include <cstdint>
#include <string>

namespace traindiff::inline base {

// "500M", "4GiB" or "1.5 GB" in bytes. Throws an Error that names `option`.
uint64_t parse_byte_size(const std::string& option, const std::string& text);

// "3.4 GiB".
std::string byte_size_text(uint64_t bytes);

}  // namespace traindiff::inline base
