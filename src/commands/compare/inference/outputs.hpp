#pragma once

#include <map>
#include <tuple>

#include "commands/compare/inference/sides.hpp"
#include "tensor/tolerance.hpp"

namespace traindiff::commands::parity::inference {

// One output at one pair of units.
struct Measured {
  UnitPair pair;
  const Array* a = nullptr;
  const Array* b = nullptr;
  compare::Gap gap;
  double share = 0;  // of the unit's norm, or of the output's usual one if that is larger
  bool is_within_bound = false;  // the user's, if there is one
};

// In B's order.
std::vector<Measured> measure_outputs(const Pairing& pairing, const Tolerance& bound = {});

// How far rounding can move the outputs: as far as a rerun with jittered layers does, by a margin.
class Allowance {
 public:
  // Until it is measured, it is a fixed one for this precision.
  Allowance(double epsilon, const Tolerance& bound);

  // How much to jitter each layer by, for `request::Jitter`.
  int64_t jitter_bits() const;
  // `rerun` pairs a run of `side` with its jittered rerun.
  void measure(const Pairing& rerun, Side side);

  const Tolerance& bound() const { return bound_; }
  double epsilon() const { return epsilon_; }
  bool is_coarse() const;
  // The most that values may differ by, as a share, if a rerun moves them by `noise`.
  double limit_for(double noise) const;
  double noise_of(const Pairing& pairing, const Measured& measured) const;
  double limit_of(const Pairing& pairing, const Measured& measured) const;
  bool allows(const Pairing& pairing, const Measured& measured) const;
  // The usual noise of the noisiest output.
  double usual_noise() const;
  // Whether it is too wide to tell a bug from rounding.
  bool is_swamped() const;

 private:
  using Place =
      std::tuple<std::string, int, int64_t, int64_t, int64_t>;  // output, rank, step, row, column

  static Place place_of(const compare::Units& units, size_t unit, const Array& output);

  double epsilon_;
  Tolerance bound_;
  std::optional<Side> side_;
  std::map<std::string, double> usual_;  // by output
  std::map<Place, double> own_;
};

// The outputs of two runs, judged.
struct Judgement {
  Judgement(const Pairing& pairing, const Allowance& allowance);

  std::vector<Measured> all;
  std::vector<size_t> outside;  // positions in `all`
};

}  // namespace traindiff::commands::parity::inference
