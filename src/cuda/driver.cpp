#include "cuda/driver.hpp"

#include <dlfcn.h>

#include <atomic>
#include <string>

#include "base/error.hpp"

namespace traindiff::cuda {

void throw_driver_error(const char* symbol, int result) {
  const char* name = nullptr;
  const bool is_named = loaded_driver()->error_name.result(result, &name) == 0 && name != nullptr;
  throw Error(symbol + (" gave " + (is_named ? name : "error " + std::to_string(result))));
}

void throw_missing_function(const char* symbol) {
  throw Error(std::string("this CUDA driver is too old to have ") + symbol);
}

const Driver* loaded_driver() {
  static std::atomic<const Driver*> found = nullptr;
  if (found != nullptr) return found;
  void* library = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return nullptr;
#define TRAINDIFF_FIND(name, symbol, ...) \
  {#symbol, reinterpret_cast<int (*)(__VA_ARGS__)>(::dlsym(library, #symbol))},
  static const Driver driver = {TRAINDIFF_DRIVER_FUNCTIONS(TRAINDIFF_FIND)};
#undef TRAINDIFF_FIND
  return found = &driver;
}

bool has_driver_started() {
  const Driver* driver = loaded_driver();
  int device = 0;
  return driver != nullptr && driver->device.address != nullptr &&
         driver->device.result(&device, 0) == 0;
}

}  // namespace traindiff::cuda
