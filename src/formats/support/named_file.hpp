#pragma once

#include "base/files.hpp"
#include "formats/support/nesting.hpp"
#include "tensor/source.hpp"

namespace traindiff::formats {

// A file's bytes, wherever they lie.
struct NamedFile {
  SourcePtr content;
  fs::path name;
  Nesting nesting;
};

}  // namespace traindiff::formats
