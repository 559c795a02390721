#pragma once

#include <map>

#include "commands/compare/inference/sides.hpp"

namespace traindiff::commands::parity::inference {

// Values of A's to put into B: by B's key, A's. The key of an argument is its name.
struct Grafts {
  std::map<std::string, std::string> layers;
  std::vector<std::string> arguments;

  void add(const Grafts& more);
};

// The arguments beside the main input, such as positions or a mask, that are given otherwise in B.
std::vector<std::string> differing_arguments(const Pairing& pairing, size_t pass_of_b);

// For every traced pass of B. Padding keeps its own values.
void write_grafts(const fs::path& file, const Pairing& pairing, const Grafts& grafts);

}  // namespace traindiff::commands::parity::inference
