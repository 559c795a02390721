#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "launch/provenance/gpus.hpp"
#include "recording/manifest.hpp"

namespace traindiff::commands {

// All that `doctor` knows before it probes.
struct Surroundings {
  Settings environment;
  Settings machine;  // as in a manifest
  launch::GpuInventory gpus;
  std::string python;  // its command, or "" if none works
  Settings packages;   // versions by name; "torch cuda" is the CUDA that PyTorch was built for
  std::vector<std::string> nccl_files;  // that supply NCCL's variables

  // Nothing where it is unset or empty.
  std::optional<std::string> variable(const std::string& name) const;
  std::string fact(const std::string& name) const;
  int cores() const;
  // Major and minor.
  std::optional<std::pair<int, int>> version_of(const std::string& package) const;
};

// Asks `python`, or the one on PATH, for its packages without importing them.
Surroundings look_around(const std::string& python);

}  // namespace traindiff::commands
