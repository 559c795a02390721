#pragma once

#include <array>
#include <memory>

#include "commands/compare/launcher.hpp"
#include "compare/passes/pairing.hpp"

namespace traindiff::commands::parity::inference {

using compare::Array;
using compare::Node;
using compare::Pairing;
using compare::Pass;
using compare::PassLog;
using compare::UnitPair;

// Its values are removed with it, but for those of the commands as they are.
using Log = std::shared_ptr<const PassLog>;

// Runs the two commands with the inputs and outputs of their forward passes stored.
class Sides {
 public:
  struct Launch {
    std::string purpose;  // "" for the command as it is
    request::Passes traced;
    std::optional<int64_t> jitter_bits;
    bool has_grafts = false;
  };

  Sides(experiment::Trials& trials, std::array<std::vector<std::string>, 2> commands);
  Sides(const Sides&) = delete;
  ~Sides();

  // The first must be of A as it is. A traced run ends with its last traced step.
  Log run(Side side, const Launch& launch);

  // Runs with grafts are given the files of this folder.
  fs::path grafts() const { return scratch() / "grafts"; }

  LaunchTally& progress() const { return trials_.progress(); }

 private:
  fs::path scratch() const { return trials_.folder() / "scratch"; }

  experiment::Trials& trials_;
  std::array<std::vector<std::string>, 2> commands_;
  std::array<Log, 2> first_;
  int64_t value_budget_ = 0;
};

}  // namespace traindiff::commands::parity::inference
