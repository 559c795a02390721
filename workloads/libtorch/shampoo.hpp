// Shampoo, grafted on AdaGrad. workloads/README.md has the formulas.
#pragma once

#include <torch/optim.h>

#include <algorithm>
#include <utility>

#include "workload.hpp"

namespace workloads {

class Shampoo : public torch::optim::Optimizer {
 public:
  using NamedState = std::vector<std::pair<std::string, Tensor>>;

  Shampoo(const nn::Module& model, double learning_rate)
      : Optimizer(model.parameters(), std::make_unique<torch::optim::SGDOptions>(learning_rate)),
        learning_rate_(learning_rate) {
    for (const auto& item : model.named_parameters()) add_blocks(item.key(), item.value());
  }

  // Every step changes these tensors in place.
  const NamedState& named_state() const { return named_state_; }

  Tensor step(LossClosure closure = nullptr) override {
    Tensor loss = closure ? closure() : Tensor();
    const torch::NoGradGuard no_grad;
    const double blend = std::clamp(static_cast<double>(++steps_) / kStartStep - 1, 0.0, 1.0);
    for (const Block& block : blocks_) {
      if (!block.parameter.grad().defined()) continue;
      accumulate(block, block.rows_of(block.parameter.grad()));
      block.rows_of(block.parameter).sub_(update(block, blend), learning_rate_);
    }
    return loss;
  }

 private:
  static constexpr double kMomentum = 0.9;
  static constexpr double kStartStep = 3;
  static constexpr double kEpsilon = 1e-6;
  static constexpr int64_t kLargestPreconditionedAxis = 2048;  // An SVD of 4096 takes minutes.
  static constexpr int64_t kLargestAxis = 6656;

  struct Axis {
    int64_t index;
    Tensor statistics, preconditioner;
  };

  // A parameter, or one projection of a fused one.
  struct Block {
    Tensor parameter;
    int64_t part, parts;
    Tensor accumulator, diagonal_momentum, shampoo_momentum;
    std::vector<Axis> axes;

    Tensor rows_of(const Tensor& whole) const { return whole.chunk(parts)[part]; }
  };

  // Preconditioned as a whole, fused projections would train unlike separate ones.
  static int64_t fused_parts(const std::string& name) {
    return name.ends_with(".qkv.weight") ? 3 : name.ends_with(".kv.weight") ? 2 : 1;
  }

  void add_blocks(const std::string& name, const Tensor& parameter) {
    const auto slot = [&](const std::string& suffix, at::IntArrayRef shape) {
      return named_state_.emplace_back(name + suffix, torch::zeros(shape, parameter.device()))
          .second;
    };
    const Tensor accumulator = slot(".accumulator", parameter.sizes());
    const Tensor diagonal = slot(".diagonal_momentum", parameter.sizes());
    const Tensor shampoo = slot(".shampoo_momentum", parameter.sizes());
    const int64_t parts = fused_parts(name);
    for (int64_t part = 0; part < parts; ++part) {
      Block& block = blocks_.emplace_back(Block{parameter,
                                                part,
                                                parts,
                                                accumulator.chunk(parts)[part],
                                                diagonal.chunk(parts)[part],
                                                shampoo.chunk(parts)[part],
                                                {}});
      const at::IntArrayRef shape = block.accumulator.sizes();
      if (shape.size() < 2 || *std::max_element(shape.begin(), shape.end()) > kLargestAxis)
        continue;
      for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
        const int64_t size = shape[axis];
        if (size == 1 || size > kLargestPreconditionedAxis) continue;
        const std::string where =
            (parts > 1 ? ".part" + std::to_string(part) : "") + ".axis" + std::to_string(axis);
        block.axes.push_back({axis, slot(".statistics" + where, {size, size}),
                              slot(".preconditioner" + where, {size, size})});
      }
    }
  }

  static Tensor inverse_root(const Tensor& statistics, double power) {
    Tensor damped = statistics.to(torch::kDouble);
    damped.diagonal().add_(kEpsilon);
    const auto [u, values, vt] = torch::linalg_svd(damped);
    return (u * values.clamp_min(kEpsilon).pow(-1 / power)).mm(vt);
  }

  static void accumulate(const Block& block, const Tensor& gradient) {
    Tensor direction = gradient;
    for (const Axis& axis : block.axes) {
      const Tensor rows = gradient.movedim(axis.index, 0).flatten(1);
      axis.statistics.add_(rows.mm(rows.t()));
      axis.preconditioner.copy_(
          inverse_root(axis.statistics, 2.0 * static_cast<double>(block.axes.size())));
      direction =
          direction.movedim(axis.index, -1).matmul(axis.preconditioner).movedim(-1, axis.index);
    }
    const Tensor diagonal = gradient / (block.accumulator.add_(gradient.square()) + 1e-30).sqrt();
    block.diagonal_momentum.mul_(kMomentum).add_(diagonal, 1 - kMomentum);
    block.shampoo_momentum.mul_(kMomentum).add_(block.axes.empty() ? diagonal : direction,
                                                1 - kMomentum);
  }

  static Tensor update(const Block& block, double blend) {
    const Tensor& diagonal = block.diagonal_momentum;
    const Tensor& direction = block.shampoo_momentum;
    if (block.axes.empty()) return diagonal;
    return (1 - blend) * diagonal +
           blend * (direction * (diagonal.norm() / (direction.norm() + 1e-16)));
  }

  double learning_rate_;
  int64_t steps_ = 0;
  std::vector<Block> blocks_;
  NamedState named_state_;
};

}  // namespace workloads
