#include "base/installation.hpp"

#include "base/error.hpp"

namespace traindiff::inline base {

fs::path runtime_file(const fs::path& relative) {
  const fs::path prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  fs::path path = prefix / "lib" / "traindiff" / relative;
  if (!fs::exists(path)) {
    throw Error(path.string() +
                " is missing; run traindiff from where it was built or installed, or through a "
                "symbolic link");
  }
  return path;
}

}  // namespace traindiff::inline base
