#pragma once

#include "packages/distribution.hpp"

// What tells two installed copies of a package apart.
namespace traindiff::packages {

// False once a file has been edited or added, and for a build that is no wheel's.
bool is_as_published(const Distribution& package);

// Relative to the folder of packages. Bytecode and metadata do not count.
std::vector<std::string> files_that_differ(const Distribution& left, const Distribution& right);

// Whether one would overwrite the other, as a package does its predecessor of another name.
bool share_a_place(const Distribution& left, const Distribution& right);

}  // namespace traindiff::packages
