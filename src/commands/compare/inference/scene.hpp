#pragma once

#include <map>
#include <set>

#include "commands/compare/inference/outputs.hpp"

namespace traindiff::commands::parity::inference {

// By the key of a layer's value in A: how far a jittered rerun moves it, as a share.
using LayerNoise = std::map<std::string, double>;

LayerNoise measure_layer_noise(const Pairing& rerun);

// Whether two layers' values agree in all the passes that both runs have traced.
bool agree_throughout(const Pairing& pairing, const std::string& key_in_a,
                      const std::string& key_in_b, const Allowance& allowance,
                      const LayerNoise& noise);

// The first traced pass of B whose outputs are off, with each of its layers' values held against
// A's.
class Scene {
 public:
  enum class State : uint8_t {
    kUnknown,  // A has nothing like it, as where B fuses layers
    kAgrees,
    kDiffers,
  };

  struct Anchor {
    State state = State::kUnknown;
    std::string key_in_a;
    double share = 0;
  };

  Scene(const Pairing& pairing, const Measured& symptom, const Allowance& allowance,
        const LayerNoise& noise);

  const Pairing& pairing() const { return pairing_; }
  const Pass& pass() const { return pairing_.b.pass_of(witness_.b); }
  const Pass& pass_of_a() const { return pairing_.a.pass_of(witness_.a); }
  const UnitPair& witness() const { return witness_; }
  const Anchor& anchor(size_t node) const { return anchors_[node]; }

  // The first value that differs and that the symptom follows from, with none between that clearly
  // agrees.
  std::optional<size_t> first_wrong(const std::set<std::string>& grafted) const;

  // What a node is computed from, back to the values that agree, in order.
  struct Region {
    std::vector<size_t> nodes;
    std::vector<size_t> edge;  // those values
  };
  Region region_of(size_t node) const;

 private:
  double share_between(const Node& in_b, const std::string& key_in_a,
                       std::span<const UnitPair> pairs) const;
  bool agrees(const std::string& key_in_a, double share) const;
  std::string namesake_of(const Node& node) const;
  std::string twin_by_weights(const Node& node) const;
  std::pair<std::string, double> nearest_to(const Node& node) const;
  void settle(size_t node, const std::string& key_in_a);
  void find_anchors();
  double excess_at(size_t node) const;
  std::optional<size_t> first_differing(size_t node, const std::set<std::string>& grafted) const;
  size_t origin_of(size_t node, const std::set<std::string>& grafted) const;

  const Pairing& pairing_;
  const Allowance& allowance_;
  const LayerNoise& noise_;
  UnitPair witness_;
  Digest symptom_;
  std::vector<UnitPair> pairs_;  // some of the pass's, the witness first
  std::vector<Anchor> anchors_;
  std::map<std::string, std::pair<uint64_t, double>> sizes_in_a_;  // at the witness: count and norm
};

// Whether two keys are of the same place in two layers of one kind, as "h.0.mlp" and "h.1.mlp" are.
bool are_siblings(const std::string& key, const std::string& other);

}  // namespace traindiff::commands::parity::inference
