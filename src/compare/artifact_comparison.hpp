#pragma once

#include <string>
#include <vector>

#include "compare/checkpoint_comparison.hpp"
#include "recording/recording.hpp"

namespace traindiff {

struct ArtifactComparison {
  std::vector<TensorRow> differing;
  std::vector<std::string> compared;  // checkpoints and other files
  uint64_t tensors = 0;
  uint64_t elements = 0;
  std::vector<ScalarRow> scalars;
  std::vector<std::string> notes;
  std::vector<std::string> skipped;
  std::vector<std::string> differing_outside;  // written files that differ and do not count
  std::string obstacle;                        // why the files cannot be called identical, or ""
};

// Compares the files that two runs wrote: checkpoints by their tensors, the rest by their bytes.
ArtifactComparison compare_artifacts(const Recording& a, const Recording& b,
                                     const CompareOptions& options);

}  // namespace traindiff
