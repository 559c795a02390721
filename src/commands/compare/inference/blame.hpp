#pragma once

#include "commands/compare/inference/own_lines.hpp"
#include "commands/compare/inference/scene.hpp"
#include "result/report.hpp"

namespace traindiff::commands::parity::inference {

// These put a fault into words and guess its line. None of them proves anything.

// For the code that computes a value of the scene's pass from values that agree.
Cause blame_region(const Scene& scene, size_t node, const Allowance& allowance,
                   const OwnLines& own);

// For an argument of B's call that has other values than A's.
Cause blame_argument(const Pass& in_a, const Pass& in_b, const std::string& name,
                     const Pairing& pairing, const OwnLines& own);

// For the call itself, where no more is known.
Cause blame_call(const Pass& in_b, const PassLog& b, std::string summary, std::string fix);

// For what B makes of its model's outputs. `pairing` is of runs with ops.
Cause blame_results(const Pairing& pairing, const Allowance& allowance, const OwnLines& own);

}  // namespace traindiff::commands::parity::inference
