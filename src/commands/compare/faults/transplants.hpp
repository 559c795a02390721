#pragma once

#include "commands/compare/faults/grafts.hpp"
#include "commands/compare/faults/laboratory.hpp"

namespace traindiff::commands::parity {

// Puts A's results into B, one faulty part after another, until the rest is close. Then it proves
// of each part that B is close with its transplant, and is not without.
class Transplants {
 public:
  Transplants(Laboratory& laboratory, const std::vector<std::string>& lone)
      : laboratory_(laboratory), study_(laboratory.study()), lone_(lone) {}

  void run();

  // At any time, what is known so far.
  const std::vector<Fault>& faults() const { return faults_; }

 private:
  using Faults = std::vector<Fault>;

  void search();
  bool add(const Scene& scene);
  bool widen(const Scene& scene);
  bool refine_units(const Scene& scene);
  void drop_needless();
  void name_layers(Fault& fault) const;
  void prove(size_t index);
  // Whether the transplant of a later fault replaces all that this one leads to.
  bool is_hidden(size_t index) const;
  // A factor on the gradients counts only through the update, which a transplant may replace.
  bool has_further_factor(const Study& study) const;
  bool still_shows(const Fault& fault, const Study& study) const;

  Scope scope_of(const Faults& faults, int64_t last_step) const;
  int64_t horizon() const;
  int64_t close_through() const;
  Variation with(const Faults& faults, int64_t last_step, const std::string& file);
  void probe();

  Laboratory& laboratory_;
  const Study& study_;
  const std::vector<std::string>& lone_;  // tensors that only one side has
  Faults faults_;
  Units units_;
  int refinements_ = 0;
  std::unique_ptr<Trial> probe_;  // with all of the faults mended
};

}  // namespace traindiff::commands::parity
