#pragma once

#include "commands/compare/faults/compiler.hpp"
#include "commands/compare/faults/transplants.hpp"

namespace traindiff::commands::parity {

// Finds and proves the parts of B behind the first difference of a study, and behind any others.
class Investigation {
 public:
  // `lone` names the trained tensors that only one side has.
  Investigation(SideLauncher& launcher, NoiseMeter& noise, const Study& study,
                std::vector<std::string> lone)
      : launcher_(launcher), noise_(&noise), study_(&study), lone_(std::move(lone)) {}

  void run();

  // These also hold once `run` has been cut short.
  bool has_explained() const;
  bool is_about_precision() const;
  void add_to(Report& report) const;

 private:
  std::vector<Fault> faults() const {
    return transplants_ ? transplants_->faults() : std::vector<Fault>();
  }
  // Runs both sides again, uncompiled, with the layers of the faulty step recorded.
  void look_closer();

  struct CloserLook {
    Run a;
    Run b;
    std::optional<Study> study;
    std::optional<NoiseMeter> noise;
  };

  SideLauncher& launcher_;
  NoiseMeter* noise_;
  const Study* study_;
  std::vector<std::string> lone_;
  experiment::Prover prover_;
  CloserLook closer_;
  std::optional<Laboratory> laboratory_;
  std::optional<Cause> compiler_;
  std::optional<Transplants> transplants_;
};

}  // namespace traindiff::commands::parity
