#pragma once

#include <cstdint>
#include <string_view>

namespace traindiff::formats {

// Throws an Error unless `bytes` have this CRC-32C. Meant for indexes, not for tensor data.
void check_crc32c(std::string_view bytes, uint32_t expected);

}  // namespace traindiff::formats
