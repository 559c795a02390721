#pragma once

#include <map>
#include <string>

#include "tensor/source.hpp"

// The sorted table of LevelDB, in which TensorFlow keeps a checkpoint's index.
namespace traindiff::formats {

bool ends_like_table(const Source& file);
std::map<std::string, std::string> read_table(const SourcePtr& file);

}  // namespace traindiff::formats
