#pragma once

#include <array>

#include "commands/bisect/side.hpp"
#include "packages/supply.hpp"

namespace traindiff::commands {

using Sides = std::array<Side, 2>;  // good, then bad

// Whether the sides are, or were recorded in, different sets of packages.
bool have_other_packages(const Sides& sides, const std::string& program);

// The packages of the two sides, all at hand.
struct Selections {
  std::array<packages::Selection, 2> sides;
  std::array<fs::path, 2> environments;  // of the sides that are one on this machine
  Findings skipped;
  Finding doubt;  // a difference between them that could not be rebuilt
  bool lacks_unloaded = false;
};

// A recording or a baseline lists packages that its run never loaded. Unless it `fetches_unloaded`,
// the other side's copies stand in for those. `program` is the command's first word.
Selections select_packages(const Sides& sides, const std::string& program, packages::Supply& supply,
                           bool fetches_unloaded);

}  // namespace traindiff::commands
