// Reads the cause of a difference in the first forward pass from the values around it.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "commands/compare/signatures.hpp"

namespace traindiff::commands::parity {
namespace {

struct Activation {
  const char* name;
  double (*function)(double);
  bool is_gelu = false;
};

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

const std::vector<Activation>& activations() {
  static const std::vector<Activation> kAll = {
      {"no activation", [](double x) { return x; }},
      {"ReLU", [](double x) { return std::max(x, 0.0); }},
      {"exact GELU", [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }, true},
      {"GELU's tanh approximation",
       [](double x) {
         return x / 2 *
                (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
       },
       true},
      {"GELU's sigmoid approximation", [](double x) { return x * sigmoid(1.702 * x); }, true},
      {"SiLU", [](double x) { return x * sigmoid(x); }},
      {"tanh", [](double x) { return std::tanh(x); }},
      {"sigmoid", sigmoid},
      {"ELU", [](double x) { return x > 0 ? x : std::expm1(x); }},
      {"softplus", [](double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }},
      {"leaky ReLU of slope 0.01", [](double x) { return x > 0 ? x : 0.01 * x; }},
      {"leaky ReLU of slope 0.1", [](double x) { return x > 0 ? x : 0.1 * x; }},
      {"leaky ReLU of slope 0.2", [](double x) { return x > 0 ? x : 0.2 * x; }}};
  return kAll;
}

// Among values of both signs, an exact zero has been masked, whatever went in.
const Activation* activation_between(const compare::Values& before, const compare::Values& after) {
  const Activation* best = nullptr;
  double least = 2e-6;
  const bool is_signed = std::any_of(after.begin(), after.end(), [](double x) { return x < 0; });
  for (const Activation& each : activations()) {
    compare::Values expected = before;
    for (size_t i = 0; i < expected.size(); ++i) {
      expected[i] = after[i] == 0 && is_signed ? 0 : each.function(before[i]);
    }
    if (const double gap = compare::relative_distance(after, expected); gap < least) {
      least = gap;
      best = &each;
    }
  }
  return best;
}

class ForwardReader {
 public:
  ForwardReader(const Study& study, Position position)
      : study_(study),
        position_(position),
        track_(study.track(position)),
        measure_(study.measure(position)),
        a_(*read_track(study.a, Side::kA, track_, position.frame)),
        b_(*read_track(study.b, Side::kB, track_, position.frame)) {}

  Cause read() const {
    if (a_.size() != b_.size()) {
      const Shape other = track_.joined->back().shape;
      return implementation_cause("the padding or the stride differs",
                                  fmt::format("the shape is {} in A and {} in B",
                                              shape_text(track_.shape), shape_text(other)),
                                  kPaddingFix);
    }
    return track_.role == Role::kLayerInput ? between_layers() : within_layer();
  }

 private:
  static constexpr const char* kPaddingFix =
      "give both sides explicit padding; with a stride of 2, SAME pads (0, 1) where PyTorch's "
      "padding=1 pads (1, 1)";
  static constexpr const char* kEpsilonFix =
      "set the same epsilon; LayerNorm's default is 1e-5 in PyTorch and 1e-6 in Flax";

  // The nearest earlier track of that role.
  const Track* earlier(Role role, size_t most_back) const {
    for (size_t i = position_.track; i-- > 0 && position_.track - i <= most_back;) {
      if (study_.tracks.all[i].role == role && study_.tracks.all[i].frame == track_.frame)
        return &study_.tracks.all[i];
    }
    return nullptr;
  }

  // A small stretch of the values, as from a divisor that is slightly off.
  bool is_stretched() const {
    const compare::Values change = compare::minus(b_, a_);
    return measure_.relative() < 0.05 &&
           std::abs(compare::dot(change, a_)) > 0.6 * compare::norm(change) * compare::norm(a_);
  }

  // The most axes of more than one element among the layer's parameters.
  size_t weight_axes() const {
    size_t most = 0;
    for (const Track& each : study_.tracks.all) {
      if (each.role != Role::kWeights || !each.name.starts_with(layer_of(track_.name) + "."))
        continue;
      most = std::max<size_t>(most, each.shape.size() > 2
                                        ? each.shape.size()
                                        : std::count_if(each.shape.begin(), each.shape.end(),
                                                        [](int64_t n) { return n > 1; }));
    }
    return most;
  }

  Cause within_layer() const {
    const Track* input = earlier(Role::kLayerInput, 1);
    const std::string premise =
        input != nullptr ? "its input agrees" : "the layers before it agree";
    if (weight_axes() <= 1 && is_stretched()) {
      return implementation_cause(
          "the normalisation's epsilon differs",
          fmt::format("{}, and its output is {} by {} in B, so {}'s epsilon is the larger", premise,
                      measure_.factor > 1 ? "larger" : "smaller",
                      brief_number(std::abs(measure_.factor - 1)), measure_.factor > 1 ? "A" : "B"),
          std::string(kEpsilonFix) + "; an unbiased variance would look the same");
    }
    if (const auto factor = constant_factor(measure_, a_.size())) {
      return implementation_cause("the layer differs by a constant factor",
                                  premise + ", and " + *factor,
                                  "look for a scale that one side lacks");
    }
    if (weight_axes() >= 3) {
      return implementation_cause(
          "the convolution's padding differs", premise + ", and its output does not",
          std::string(kPaddingFix) + "; also compare dilation, groups and flipping");
    }
    if (weight_axes() <= 1) {
      return implementation_cause(
          "the normalisation computes different statistics", premise + ", and its output does not",
          "compare the axes, whether padding counts, the epsilon, and training mode");
    }
    return implementation_cause(
        "the layer computes a different function", premise + ", and its output does not",
        "for attention, compare the mask, the scale, and how heads are split and merged; for a "
        "plain dense layer, correct its layout with --map");
  }

  Cause between_layers() const {
    const Track* before = earlier(Role::kLayerOutput, position_.track);
    if (before == nullptr) {
      return implementation_cause("the first layer gets different inputs",
                                  "no earlier layer was recorded on both sides",
                                  "compare the batches and how each side prepares them");
    }
    const std::string premise = fmt::format("the output of {} agrees", before->name);
    const std::optional<Cause> activation = other_activation(*before, premise);
    if (activation) return *activation;
    if (const auto factor = constant_factor(measure_, a_.size());
        factor && measure_.relative() > 1e-3) {
      return implementation_cause("a constant factor differs", premise + ", and then " + *factor,
                                  "look for a scale that one side lacks");
    }
    if (is_stretched()) {
      return implementation_cause("the epsilon of a normalisation differs",
                                  fmt::format("{}, and then the values are scaled by {}", premise,
                                              brief_number(std::abs(measure_.factor - 1))),
                                  kEpsilonFix);
    }
    if (measure_.relative() < 5e-3) {
      return implementation_cause(
          "an activation is approximated differently, or an epsilon differs",
          fmt::format("{}, and then the values differ by only {}", premise,
                      brief_number(measure_.relative())),
          "GELU is exact by default in PyTorch and approximate in JAX");
    }
    if (track_.shape.size() >= 4 && before->shape.size() == track_.shape.size() &&
        element_count(before->shape) != a_.size()) {
      return implementation_cause("the padding of a pooling layer differs",
                                  premise + ", and after the change of size the values do not",
                                  kPaddingFix);
    }
    return implementation_cause("the ops between two layers differ",
                                premise + ", but the values computed from it do not",
                                "compare activations, masks, residuals, positions, pooling, and "
                                "how heads are split and merged");
  }

  std::optional<Cause> other_activation(const Track& before, const std::string& premise) const {
    const std::optional<compare::Values> from_a =
        read_track(study_.a, Side::kA, before, position_.frame);
    const std::optional<compare::Values> from_b =
        read_track(study_.b, Side::kB, before, position_.frame);
    if (!from_a || !from_b || from_a->size() != a_.size() || from_b->size() != b_.size())
      return std::nullopt;
    // Each side in its own layout, which an activation keeps.
    const auto own = [&](const Track& track) {
      return *study_.b.read(position_.frame, Kind::kActivation, track.joined->back());
    };
    const Activation* in_a = activation_between(*from_a, a_);
    const Activation* in_b = activation_between(own(before), own(track_));
    if (in_a == in_b || in_a == nullptr || in_b == nullptr) return std::nullopt;
    const bool are_gelus = in_a->is_gelu && in_b->is_gelu;
    return implementation_cause(
        are_gelus ? "the activation is approximated differently" : "the activation differs",
        fmt::format("{}; then A applies {}, and B {}", premise, in_a->name, in_b->name),
        are_gelus ? "GELU is exact by default in PyTorch and approximate in JAX: pass "
                    "approximate=False there"
                  : "use the same activation");
  }

  const Study& study_;
  Position position_;
  const Track& track_;
  const Measure& measure_;
  compare::Values a_;
  compare::Values b_;
};

}  // namespace

Cause forward_cause(const Study& study, Position position) {
  return ForwardReader(study, position).read();
}

}  // namespace traindiff::commands::parity
