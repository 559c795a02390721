#pragma once

#include <array>
#include <string>
#include <vector>

#include "commands/doctor/surroundings.hpp"

namespace traindiff::commands {

inline constexpr std::array kProbeTopics = {"cpu", "cublas", "cudnn", "atomics", "allocator"};

// What a library promises of a probe. A control must vary.
inline constexpr const char* kMustRepeat = "repeats";
inline constexpr const char* kMayVary = "may vary";
inline constexpr const char* kMustVary = "must vary";

// One way to compute a problem.
struct Probe {
  std::string name;
  std::string claim;  // "" where the probe asks the library
  std::vector<std::string> command;
  Settings variables;  // laid over the user's; "" unsets one
};

// One computation, with the ways of doing it whose bits are compared.
struct ProbeSeries {
  std::string topic;
  std::string name;
  std::string varied;    // what its probes differ in
  std::string obstacle;  // why it cannot run here, or ""
  std::vector<Probe> probes;
};

// `runtime` is the folder with the probe programs. `no_gpu` says why no GPU can be used, or is "".
std::vector<ProbeSeries> plan_probes(const Surroundings& surroundings, const fs::path& runtime,
                                     const std::string& no_gpu);

}  // namespace traindiff::commands
