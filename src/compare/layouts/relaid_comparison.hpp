#pragma once

#include "compare/checkpoints/checkpoint_comparison.hpp"
#include "compare/layouts/map_file.hpp"

namespace traindiff::compare {

// Compares checkpoints whose names and layouts differ, as between frameworks. Tensors are paired
// by `given`, then by name, then by value; the report names them as `a` does, and has the map.
Report compare_across_layouts(const formats::Checkpoint& a, const formats::Checkpoint& b,
                              const MapFile& given, const CompareOptions& options);

}  // namespace traindiff::compare
