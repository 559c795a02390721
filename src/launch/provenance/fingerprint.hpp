#pragma once

#include <string>
#include <vector>

#include "launch/provenance/loaded_files.hpp"
#include "recording/manifest.hpp"

namespace traindiff::launch {

// What software a run used. The facts' names are the same on every machine, and a package's facts
// do not depend on which of its modules were imported, as long as those are as installed.
//   package NAME    its version; for every installed one
//   build NAME      a digest of its install record; for those that were loaded
//   modified NAME   its loaded files that no longer match that record
//   shadowed NAME   the copy that was loaded in its place
//   module PATH     the digest of a Python file that belongs to no package
//   binary NAME     the same for a program or a shared library
struct SoftwareFingerprint {
  Settings facts;
  std::vector<note::PackageUse> uses;
  std::vector<std::string> warnings;
  std::string checksums;  // of every loaded file, as sha256sum writes them
};

// Files that have changed since `started_ns` may not be what was loaded, and are marked.
SoftwareFingerprint fingerprint_of(const LoadedFiles& loaded, int64_t started_ns);

}  // namespace traindiff::launch
