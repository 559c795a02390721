#include "base/error.hpp"

#include <cerrno>
#include <system_error>

namespace traindiff::inline base {

void throw_system_error(const std::string& action) {
  const int code = errno;
  throw Error("cannot " + action + ": " + std::generic_category().message(code));
}

}  // namespace traindiff::inline base
