#include "formats/support/crc32c.hpp"

#include <array>

#include "base/error.hpp"

namespace traindiff::formats {
namespace {

// A fuzzer would never get past a checksum.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr bool kChecks = false;
#else
constexpr bool kChecks = true;
#endif

constexpr std::array<uint32_t, 256> kTable = [] {
  constexpr uint32_t kCastagnoli = 0x82F63B78;
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    table[byte] = byte;
    for (int bit = 0; bit < 8; ++bit)
      table[byte] = table[byte] >> 1U ^ (table[byte] & 1U) * kCastagnoli;
  }
  return table;
}();

}  // namespace

void check_crc32c(std::string_view bytes, uint32_t expected) {
  uint32_t crc = ~0U;
  for (const char byte : bytes)
    crc = crc >> 8U ^ kTable[(crc ^ static_cast<uint8_t>(byte)) & 0xFFU];
  if (kChecks && ~crc != expected) throw Error("it is corrupt: the checksum of its index is wrong");
}

}  // namespace traindiff::formats
