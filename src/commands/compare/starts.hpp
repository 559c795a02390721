#pragma once

#include <cstdint>

#include "commands/compare/full_run.hpp"

// Files of values for a run to start from.
namespace traindiff::commands::parity {

// The start of `run`, with each parameter moved by `size` times the distance to its neighbour in a
// type of precision `epsilon`, up or down at random. A negative size gives the mirror image.
void write_jittered_start(const fs::path& path, const FullRun& run, double epsilon, double size,
                          uint64_t seed);

// The start of `run`, with random values added to its trained tensors that are constant. Returns
// how many there are.
size_t write_perturbed_start(const fs::path& path, const FullRun& run);

// The start of `a`, for the program that made `b`.
void write_copied_start(const fs::path& path, const FullRun& a, const FullRun& b,
                        const compare::TensorMap& map);

// The name of a tensor that did not start as the file at `path` asked, or "".
std::string first_not_started(const fs::path& path, const FullRun& run);

}  // namespace traindiff::commands::parity
