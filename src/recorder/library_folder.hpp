#pragma once

#include "base/files.hpp"

namespace traindiff::recorder {

// Where libtraindiff.so lies.
const fs::path& library_folder();

}  // namespace traindiff::recorder
