#pragma once

#include <string>
#include <vector>

#include "commands/compare/full_run.hpp"
#include "compare/layouts/map_file.hpp"
#include "compare/layouts/use_matching.hpp"

namespace traindiff::commands::parity {

// Pairs the parameters and buffers of two runs. The runs must outlive it.
class ModelMap {
 public:
  // `by_value` where the runs started from the same weights.
  ModelMap(const FullRun& a, const FullRun& b, const compare::MapFile& file, bool by_value);
  ModelMap(const ModelMap&) = delete;

  // The layers that were paired by their use. These may be changed, to try another map.
  std::vector<compare::LayerPair> pairs;

  compare::TensorMap map() const { return map_with(pairs); }
  compare::TensorMap map_with(const std::vector<compare::LayerPair>& other_pairs) const;

  // A tensor without a counterpart.
  struct Lone {
    bool is_in_a = true;
    Kind kind = Kind::kParameter;
    compare::NamedShape tensor;
    // A trained parameter or a running statistic, so the models are not the same.
    bool is_difference = false;
  };
  std::vector<Lone> lone_tensors(const compare::TensorMap& map) const;

 private:
  struct Side {
    compare::MapSide parameters;
    compare::MapSide buffers;
    compare::MapSide both;
    std::vector<compare::NamedShape> unused;
    std::set<std::string> tied;
  };

  static Side side_of(const FullRun& run, const FullRun& other);
  void pair_buffers(compare::TensorMap& map) const;
  void pair_untied(compare::TensorMap& map) const;

  Side a_;
  Side b_;
  compare::TensorMap given_;
  std::vector<compare::Link> given_buffers_;
};

}  // namespace traindiff::commands::parity
