// Generated from protocol/schema.yaml by `tools/dev format`.
#pragma once

#include "protocol/fields.hpp"

namespace traindiff::inline protocol {

enum class CauseId : uint8_t {
  kUninitialisedMemory,
  kLeftoverFile,
  kUnseededRng,
  kRace,
  kOsEntropy,
  kClock,
  kPid,
  kHashSeed,
  kDirectoryOrder,
  kEnvironment,
  kSoftware,
  kHardware,
  kAlgorithmChoice,
  kImplementation,
  kBatchDependence,
  kParallelKernel,
  kAddressOrder,
  kLostState,
  kReplicaDrift,
};

constexpr auto spellings(CauseId) {
  return std::array{"uninitialised-memory",
                    "leftover-file",
                    "unseeded-rng",
                    "race",
                    "os-entropy",
                    "clock",
                    "pid",
                    "hash-seed",
                    "directory-order",
                    "environment",
                    "software",
                    "hardware",
                    "algorithm-choice",
                    "implementation",
                    "batch-dependence",
                    "parallel-kernel",
                    "address-order",
                    "lost-state",
                    "replica-drift"};
}

}  // namespace traindiff::inline protocol
