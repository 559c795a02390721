#pragma once

#include "cuda/driver_api.hpp"

namespace traindiff::cuda {

[[noreturn]] void throw_driver_error(const char* symbol, int result);
[[noreturn]] void throw_missing_function(const char* symbol);

template <typename Signature>
struct DriverFunction;

template <typename... Parameters>
struct DriverFunction<int(Parameters...)> {
  const char* symbol;
  int (*address)(Parameters...);  // null where the driver is too old

  // For the callers that expect some failures.
  [[nodiscard]] int result(Parameters... arguments) const {
    if (address == nullptr) throw_missing_function(symbol);
    return address(arguments...);
  }

  // Throws an Error unless it succeeds.
  void operator()(Parameters... arguments) const {
    if (const int code = result(arguments...); code != 0) throw_driver_error(symbol, code);
  }
};

struct Driver {
#define TRAINDIFF_DECLARE(name, symbol, ...) DriverFunction<int(__VA_ARGS__)> name;
  TRAINDIFF_DRIVER_FUNCTIONS(TRAINDIFF_DECLARE)
#undef TRAINDIFF_DECLARE
};

// Null until the program itself has loaded libcuda. traindiff never loads or initialises it.
const Driver* loaded_driver();

// Whether the program has called cuInit, which reads the driver's variables.
bool has_driver_started();

}  // namespace traindiff::cuda
