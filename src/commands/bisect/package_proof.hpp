#pragma once

#include "commands/bisect/inquiry.hpp"

namespace traindiff::commands {

// The experiment on one change of packages. Its runs also show the user's line, and the size of it.
class PackageProof {
 public:
  // The runs are whole ones under the two mixtures.
  PackageProof(Inquiry& inquiry, Mixture before, Mixture after, const Recording& run_before,
               const Recording& run_after);

  // A coin gives each run one of the mixtures, and the run must show which.
  experiment::Proof run();

  void place(Cause& cause) const;

  // The files and outputs that differ though every step agrees. None if a step differs too.
  const std::vector<std::string>& all_that_differs() const { return all_that_differs_; }

  // Nothing where neither `compare` nor the saved values tell.
  std::optional<PackageRow::Effect> effect();

 private:
  Effect launch(size_t side);

  Inquiry& inquiry_;
  std::array<Mixture, 2> mixtures_;
  const Recording& reference_;
  const Recording& changed_;
  std::optional<int64_t> step_;  // of the first difference, unless that comes in the end
  std::vector<std::string> all_that_differs_;
  bool traces_;
  std::array<std::optional<Recording>, 2> traced_;
};

}  // namespace traindiff::commands
