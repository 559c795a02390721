#include "recorder/library_folder.hpp"

#include <dlfcn.h>

namespace traindiff::recorder {
namespace {

// Found when the library is loaded, before the program can change its directory.
const fs::path* const folder = [] {
  Dl_info library{};
  std::error_code ignored;
  const bool is_known = ::dladdr(reinterpret_cast<void*>(&library_folder), &library) != 0;
  return new fs::path(
      fs::weakly_canonical(is_known ? library.dli_fname : "", ignored).parent_path());
}();

}  // namespace

const fs::path& library_folder() { return *folder; }

}  // namespace traindiff::recorder
