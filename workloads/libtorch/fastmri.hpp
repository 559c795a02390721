// A U-Net that restores MRI slices.
#pragma once

#include "layers.hpp"

namespace workloads::fastmri {

struct Dimensions {
  int64_t image, channels, levels;
};

inline Tensor normalise_and_activate(const Tensor& x) {
  return torch::leaky_relu(
      nn::functional::instance_norm(x, nn::functional::InstanceNormFuncOptions().eps(1e-5)), 0.2);
}

class ConvBlock : public Layer {
 public:
  ConvBlock(int64_t in, int64_t out, double dropout)
      : dropout_(dropout),
        conv1_(register_module("conv1", convolution(in, out, 3))),
        conv2_(register_module("conv2", convolution(out, out, 3))) {}

  Tensor forward(Tensor x) {
    for (nn::Conv2d* layer : {&conv1_, &conv2_}) {
      x = normalise_and_activate((*layer)(x));
      if (dropout_ > 0) x = torch::feature_dropout(x, dropout_, is_training());
    }
    return x;
  }

 private:
  double dropout_;
  nn::Conv2d conv1_, conv2_;
};

class UpBlock : public Layer {
 public:
  UpBlock(int64_t channels, double dropout)
      : upsample_(register_module(
            "upsample",
            nn::ConvTranspose2d(
                nn::ConvTranspose2dOptions(2 * channels, channels, 2).stride(2).bias(false)))),
        block_(add<ConvBlock>("block", 2 * channels, channels, dropout)) {
    lecun(upsample_->weight.detach().transpose(0, 1));
  }

  Tensor forward(Tensor x, const Tensor& saved) {
    x = normalise_and_activate(upsample_(x));
    if (x.sizes() != saved.sizes()) {
      x = torch::reflection_pad2d(x, {0, saved.size(3) - x.size(3), 0, saved.size(2) - x.size(2)});
    }
    return block_->forward(torch::cat({x, saved}, 1));
  }

 private:
  nn::ConvTranspose2d upsample_;
  Child<ConvBlock> block_;
};

class Model : public Workload {
 public:
  static constexpr Dimensions kFull{320, 32, 4};
  static constexpr Dimensions kSmall{32, 8, 2};

  Model(const Dimensions& size, double dropout) : image_(size.image) {
    const auto block_at = [&](int64_t level) {
      const int64_t channels = size.channels << level;
      return std::make_shared<ConvBlock>(level == 0 ? 1 : channels / 2, channels, dropout);
    };
    down_ = add_list("down", size.levels, block_at);
    bottom_ = register_module("bottom", block_at(size.levels));
    up_ = add_list("up", size.levels, [&](int64_t index) {
      return std::make_shared<UpBlock>(size.channels << (size.levels - 1 - index), dropout);
    });
    head_ = register_module("head", initialised(nn::Conv2d(size.channels, 1, 1), lecun));
  }

  Batch make_batch(Synthetic& data, int64_t size) const override {
    const Tensor targets = data.uniform({size, 1, image_, image_});
    return {{"inputs", targets + data.uniform(targets.sizes()) / 2}, {"targets", targets}};
  }

  Tensor loss(const Batch& batch) override {
    Tensor x = batch.at("inputs");
    std::vector<Tensor> saved;
    for (const auto& block : down_) x = torch::avg_pool2d(saved.emplace_back(block->forward(x)), 2);
    x = bottom_->forward(x);
    for (const auto& block : up_) {
      x = block->forward(x, saved.back());
      saved.pop_back();
    }
    return torch::l1_loss(head_(x), batch.at("targets"));
  }

 private:
  int64_t image_;
  Children<ConvBlock> down_;
  Child<ConvBlock> bottom_;
  Children<UpBlock> up_;
  nn::Conv2d head_{nullptr};
};

}  // namespace workloads::fastmri
