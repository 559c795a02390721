// Initialisers and layers that several workloads use.
#pragma once

#include <cmath>
#include <numbers>

#include "workload.hpp"

namespace workloads {

using Initialiser = void (*)(const Tensor&);

inline void xavier(const Tensor& weight) { nn::init::xavier_uniform_(weight); }
inline void zeros(const Tensor& weight) { nn::init::zeros_(weight); }

// A normal distribution cut at two standard deviations, scaled to a variance of 1 / fan_in.
inline void lecun(const Tensor& weight) {
  constexpr double kDeviationAfterCut = 0.87962566;
  const torch::NoGradGuard no_grad;
  const double fan_in = static_cast<double>(weight.numel()) / static_cast<double>(weight.size(0));
  const double edge = std::erf(2 / std::numbers::sqrt2);
  weight.uniform_(-edge, edge).erfinv_().mul_(std::sqrt(2 / fan_in) / kDeviationAfterCut);
}

template <typename Holder>
Holder initialised(Holder layer, Initialiser initialise) {
  initialise(layer->weight);
  if (layer->bias.defined()) zeros(layer->bias);
  return layer;
}

inline nn::Linear dense(int64_t in, int64_t out, Initialiser initialise, bool bias = true) {
  return initialised(nn::Linear(nn::LinearOptions(in, out).bias(bias)), initialise);
}

// Several square projections as one layer, each initialised as if it stood alone.
inline nn::Linear fused_dense(int64_t width, int64_t parts, bool bias = true) {
  return dense(
      width, parts * width,
      [](const Tensor& weight) {
        for (const Tensor& part : weight.detach().split(weight.size(1))) xavier(part);
      },
      bias);
}

// Without a bias, and padded to keep the size.
inline nn::Conv2d convolution(int64_t in, int64_t out, int64_t kernel, int64_t stride = 1) {
  return initialised(
      nn::Conv2d(nn::Conv2dOptions(in, out, kernel).stride(stride).padding(kernel / 2).bias(false)),
      lecun);
}

inline nn::LayerNorm layer_norm(int64_t width) {
  return nn::LayerNorm(nn::LayerNormOptions({width}).eps(1e-6));
}

// A row of `width` for each position: the sines, then the cosines.
inline Tensor sinusoids(const Tensor& positions, int64_t width) {
  const int64_t half = width / 2;
  const Tensor rates = torch::pow(10000.0, -torch::arange(half, torch::kDouble) / (half - 1));
  const Tensor angles = positions.unsqueeze(1) * rates;
  return torch::cat({angles.sin(), angles.cos()}, 1).to(torch::kFloat);
}

// `x` is (batch, time, width).
inline Tensor add_positions(const Tensor& x) {
  return x + sinusoids(torch::arange(x.size(1)), x.size(2)).to(x.device());
}

// From (batch, time) to a mask for attention that hides the padded keys.
inline Tensor key_mask(const Tensor& mask) { return mask.unsqueeze(1).unsqueeze(1); }

// Each tensor is (batch, time, width). A query sees the keys where `mask` is true.
inline Tensor attend(const Tensor& query, const Tensor& key, const Tensor& value, int64_t heads,
                     const std::optional<Tensor>& mask = std::nullopt) {
  const auto split = [&](const Tensor& x) { return x.unflatten(2, {heads, -1}).transpose(1, 2); };
  return torch::scaled_dot_product_attention(split(query), split(key), split(value), mask)
      .transpose(1, 2)
      .flatten(2);
}

}  // namespace workloads
