#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "base/files.hpp"
#include "tensor/digest.hpp"

namespace traindiff::inline recording {

// Names the folder of the recording in progress. The recorder does nothing without it.
inline constexpr const char* kRecordingVariable = "TRAINDIFF_RECORDING";

// What the launcher asks of the recorders of one run. It is a file, so that all runs have the
// same environment: even its size can move addresses.
struct Plan {
  std::optional<int64_t> step_limit;
  // An earlier run to compare with as this one goes. Values are stored where the two first differ.
  fs::path reference;
  bool stop_at_difference = false;
  bool store_final_values = true;
  bool store_frozen_values = false;  // those that the training leaves as they were
  int64_t room = INT64_MAX;          // the most bytes of values, in all processes together
  // Final values of the first digest are to be measured against the reference's of the second.
  std::map<Digest, Digest> sought;
  bool is_guest = false;  // the folder is one of a recording's `launchers`
  // Unless 0, malloc fills new memory with this byte until the first update. What stale memory
  // holds is luck, which the agent's own allocations change, so reruns do not leave it to luck.
  int stale_byte = 0;
  int64_t every = 1;  // see thinning.hpp
  // The command is known not to train, so it may be stopped at a forward pass.
  bool passes_are_steps = false;

  // Unless 0, every step's values are stored, and it stops before they would take more bytes.
  int64_t value_budget = 0;
  fs::path start;   // see start_values.hpp
  fs::path given;   // a folder of such files, with values for the agent to put in along the way
  fs::path lender;  // see layout.hpp; only the launcher has it

  void save(const fs::path& recording) const;
  static Plan load(const fs::path& recording);
};

// A byte that makes finite floats, and differs between consecutive reruns.
constexpr int stale_byte_for(int rerun) { return 0x38 + rerun % 8; }

}  // namespace traindiff::inline recording
