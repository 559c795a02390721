#pragma once

#include <stdexcept>
#include <string>

namespace traindiff::inline base {

// Trouble that the user can act on. The message names the cause and what to try.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Throws "cannot <action>: <the text of errno>".
[[noreturn]] void throw_system_error(const std::string& action);

}  // namespace traindiff::inline base
