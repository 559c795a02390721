#include "commands/compare/signatures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "causes/definition.hpp"
#include "compare/layouts/conventions.hpp"

namespace traindiff::commands::parity {
namespace {

struct Sides {
  compare::Values a;
  compare::Values b;
};

std::optional<Sides> read_both(const Study& study, const Track& track, int64_t frame) {
  std::optional<compare::Values> a = read_track(study.a, Side::kA, track, frame);
  std::optional<compare::Values> b = read_track(study.b, Side::kB, track, frame);
  if (!a || !b || a->size() != b->size()) return std::nullopt;
  return Sides{std::move(*a), std::move(*b)};
}

std::optional<Sides> read_both(const Study& study, Track track, Role role, int64_t frame) {
  track.role = role;
  return read_both(study, track, frame);
}

double cosine(const compare::Values& x, const compare::Values& y) {
  return compare::dot(x, y) / compare::norm(x) / compare::norm(y);
}

std::string factor_text(double factor) {
  const double inverse = 1 / factor;
  const bool is_fraction =
      inverse > 1.5 && std::abs(inverse - std::round(inverse)) < 1e-4 * inverse;
  return is_fraction ? fmt::format("1/{:.0f}", inverse) : fmt::format("{:.6g}", factor);
}

Cause loss_cause(const Study& study, Position position) {
  const Measure& loss = study.measure(position);
  const auto gradients = study.judgement.gradient_factors.find(position.frame);
  if (gradients != study.judgement.gradient_factors.end() &&
      std::abs(gradients->second / loss.factor - 1) < 1e-3) {
    return implementation_cause(
        "the loss differs by a constant factor",
        fmt::format("B's loss and all its gradients are {} times A's", factor_text(loss.factor)),
        "look for a sum instead of a mean, or a different divisor");
  }
  const bool saw_layers =
      std::any_of(study.tracks.all.begin(), study.tracks.all.end(),
                  [](const Track& track) { return track.role == Role::kLayerOutput; });
  if (position.frame == 1 && saw_layers) {
    return implementation_cause(
        "the loss is computed differently",
        "every layer recorded on both sides agrees in the first forward pass",
        "compare what follows the last layer: the targets and their dtype, masks, label "
        "smoothing, the divisor, and any penalty on the weights");
  }
  return implementation_cause(
      "the forward pass differs",
      position.frame == 1 ? "no layer output was recorded on both sides, so the loss is the first "
                            "visible difference"
                          : "the earlier steps agree, so it depends on the step or on its batch",
      "log intermediate values with traindiff.log to narrow it down");
}

Cause gradient_cause(const Study& study, Position position) {
  const Track& track = study.track(position);
  if (const auto all = study.judgement.gradient_factors.find(position.frame);
      all != study.judgement.gradient_factors.end()) {
    return implementation_cause(
        "the gradients differ by a constant factor",
        fmt::format("all of B's are {} times A's, and the updates differ too",
                    factor_text(all->second)),
        "look for a sum instead of a mean over devices or micro-batches, a loss scale, or "
        "clipping");
  }
  if (const auto factor = constant_factor(study.measure(position), element_count(track.shape))) {
    return implementation_cause("one gradient differs by a constant factor",
                                *factor + ", though the loss agrees",
                                "look for a detached or scaled gradient at that layer");
  }
  return implementation_cause(
      "the backward pass differs",
      "the loss agrees, and this is the last tensor in the forward pass whose gradient does not",
      "look there for a detached or custom gradient, a parameter used elsewhere, or a term that is "
      "zero at the initial weights (--perturb-init shows those)");
}

// With Adam's first update, -rate * g / (|g| + epsilon), rate / |update| is a line in 1 / |g|.
std::optional<std::pair<double, double>> adam_rate_and_epsilon(const compare::Values& gradient,
                                                               const compare::Values& update) {
  compare::Values x;
  compare::Values y;
  for (size_t i = 0; i < gradient.size(); ++i) {
    if (gradient[i] * update[i] >= 0) continue;
    x.push_back(std::abs(update[i] / gradient[i]));
    y.push_back(std::abs(update[i]));
  }
  if (x.size() < 8) return std::nullopt;
  const auto count = static_cast<double>(x.size());
  const compare::Values ones(x.size(), 1);
  const double mean_x = compare::dot(x, ones) / count;
  const double mean_y = compare::dot(y, ones) / count;
  const compare::Values dx = compare::minus(x, compare::Values(x.size(), mean_x));
  const compare::Values dy = compare::minus(y, compare::Values(y.size(), mean_y));
  if (compare::norm(dx) < 0.01 * compare::norm(x))
    return std::nullopt;  // in proportion to the gradient: not Adam
  const double slope = compare::dot(dx, dy) / compare::dot(dx, dx);
  return std::pair(mean_y - slope * mean_x, -slope);
}

Cause update_cause(const Study& study, Position position) {
  const Track& track = study.track(position);
  const Measure& measure = study.measure(position);
  const std::optional<Sides> update = read_both(study, track, Role::kUpdate, position.frame);
  const std::optional<Sides> weights = read_both(study, track, Role::kWeights, position.frame - 1);
  const std::optional<Sides> gradient = read_both(study, track, Role::kGradient, position.frame);
  const std::string premise = gradient ? "the gradient agrees" : "the loss agrees";
  const std::optional<std::string> factor = constant_factor(measure, element_count(track.shape));
  if (track.link.a.size() + track.link.b.size() > 2) {
    return implementation_cause("one side trains two biases where the other has one",
                                "their sum moves twice as fast",
                                "freeze one of them: bias_hh.requires_grad_(False)");
  }
  if (update && weights &&
      std::abs(cosine(compare::minus(update->b, update->a), weights->a)) > 0.95) {
    return implementation_cause("the weight decay differs",
                                premise + ", and the updates differ by a multiple of the weights",
                                "set the same decay on the same tensors; torch.optim.AdamW's "
                                "default is 0.01 and optax.adamw's 0.0001");
  }
  if (update && gradient && position.frame == 1) {
    const auto of_a = adam_rate_and_epsilon(gradient->a, update->a);
    const auto of_b = adam_rate_and_epsilon(gradient->b, update->b);
    if (of_a && of_b && std::abs(of_b->first / of_a->first - 1) < 0.5 * measure.relative() + 0.02 &&
        std::abs(of_b->second - of_a->second) > 0.3 * std::max(of_a->second, of_b->second)) {
      return implementation_cause(
          "the optimizer's epsilon differs",
          fmt::format(
              "{}, and the updates differ most where it is small; {}'s epsilon is the larger",
              premise, of_b->second > of_a->second ? "B" : "A"),
          "set the same epsilon, and add it on the same side of the square root");
    }
  }
  if (factor) {
    const bool is_first = position.frame == 1;
    return implementation_cause(
        "the update differs by a constant factor", premise + ", and " + *factor,
        is_first ? "compare the learning rates and the momentum convention: dampening gives 1 - "
                   "momentum, "
                   "and Nesterov 1 + momentum"
                 : "compare the learning rate schedules, and when each is stepped");
  }
  if (position.frame > 1) {
    return implementation_cause(
        "the momentum convention differs",
        premise + ", and so did the earlier updates, which had less history",
        "compare momentum, dampening, Nesterov, the betas, the bias correction and any schedule or "
        "clipping");
  }
  return implementation_cause(
      "the update rule differs", premise + ", and the update does not",
      "compare the optimizers: kind, epsilon, weight decay, clipping and frozen tensors");
}

Cause buffer_cause(const Study& study, Position position) {
  const Track& track = study.track(position);
  const std::optional<Sides> now = read_both(study, track, position.frame);
  const std::optional<Sides> before = read_both(study, track, position.frame - 1);
  if (now && before) {
    const compare::Values of_a = compare::minus(now->a, before->a);
    const compare::Values of_b = compare::minus(now->b, before->b);
    if (compare::norm(of_a) == 0 || compare::norm(of_b) == 0) {
      return implementation_cause(
          fmt::format("side {} does not update this buffer", compare::norm(of_a) == 0 ? "A" : "B"),
          "it keeps its value from the previous step",
          "run that side in training mode, and keep the state that it returns");
    }
    if (cosine(of_a, of_b) > 0.999) {
      return implementation_cause(
          "the momentum convention of the running statistics differs",
          fmt::format("B's moved {} times as far as A's, in the same direction",
                      factor_text(compare::dot(of_a, of_b) / compare::dot(of_a, of_a))),
          "PyTorch's momentum is 1 minus Flax's: 0.1 there is 0.9 here");
    }
  }
  return implementation_cause("a buffer is updated differently",
                              "the loss, the gradients and the updates agree",
                              "compare which values go into it, as with padding or across devices");
}

}  // namespace

Cause implementation_cause(std::string summary, std::string evidence, std::string fix) {
  return causes::worded(causes::new_cause(CauseId::kImplementation, std::move(evidence)),
                        std::move(summary), std::move(fix));
}

std::optional<std::string> constant_factor(const Measure& measure, uint64_t elements) {
  if (elements < 2 || !(measure.residual < 0.02 * measure.plain_distance)) return std::nullopt;
  return fmt::format("B's values are {} times A's", factor_text(measure.factor));
}

Cause likely_cause(const Study& study) {
  const Position position = *study.judgement.first_outside;
  const Track& track = study.track(position);
  if (position.frame == 0) {
    return implementation_cause(
        "the sides do not start from the same weights",
        fmt::format("no tensor of B has the values of {} in any layout", track.name),
        "add --copy-init to start B from A's weights; or --align to also give it A's batches and "
        "random numbers");
  }
  if (std::isnan(study.measure(position).distance)) {
    return implementation_cause(
        fmt::format("side {} produces NaN",
                    std::isfinite(study.measure(position).norm) ? "B" : "A"),
        "the other side does not",
        "look there for a division by zero, a square root or logarithm of zero, or a mask");
  }
  if (position.frame > study.measures.steps) {
    return implementation_cause("the state is changed differently after the last update",
                                "every step agrees", "");
  }
  if (is_of_layer(track.role)) return forward_cause(study, position);
  if (track.role == Role::kLoss) return loss_cause(study, position);
  if (track.role == Role::kGradient) return gradient_cause(study, position);
  if (track.role == Role::kBuffer) return buffer_cause(study, position);
  if (track.role == Role::kUpdate || track.role == Role::kWeights)
    return update_cause(study, position);
  if (track.role == Role::kOptimizer) {
    return implementation_cause(
        "the optimizers keep different state", "the updates agree so far",
        "compare the momentum convention, the betas and where weight decay enters");
  }
  return implementation_cause(
      "a logged value is computed differently", "the training state agrees up to that point",
      "for an evaluation loss, compare the mode of the model and how batches are weighted");
}

}  // namespace traindiff::commands::parity
