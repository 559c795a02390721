#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace workloads {

inline constexpr const char* kUsage =
    "options: --size small|full  --device cpu|cuda|cuda:N  --optimizer sgd|adam|shampoo  --seed N\n"
    "         --steps N  --batch N  --dropout RATE  --count-parameters";

struct Options {
  std::string workload;  // the name by which the program was called
  bool full_size = false;
  std::string device = "cpu";
  std::string optimizer = "sgd";
  std::optional<uint64_t> seed;
  int64_t steps = 10;
  int64_t batch = 16;
  double dropout = 0;
  bool count_parameters = false;
  bool help = false;
};

// Throws std::invalid_argument.
Options parse_options(int argc, char** argv);

}  // namespace workloads
