// The vision transformer ViT-S/16.
#pragma once

#include "imagenet.hpp"

namespace workloads::vit {

struct Dimensions {
  int64_t image, classes, patch, width, heads, depth;
};

class Block : public Layer {
 public:
  Block(const Dimensions& size, double dropout) : size_(size), dropout_(dropout) {}

  Tensor forward(Tensor x) {
    const std::vector<Tensor> qkv = qkv_(norm1_(x)).chunk(3, 2);
    x = x + drop(proj_(attend(qkv[0], qkv[1], qkv[2], size_.heads)), dropout_);
    const Tensor hidden = drop(torch::gelu(fc1_(norm2_(x)), "tanh"), dropout_);
    return x + drop(fc2_(hidden), dropout_);
  }

 private:
  Dimensions size_;
  double dropout_;
  nn::LayerNorm norm1_ = register_module("norm1", layer_norm(size_.width));
  nn::Linear qkv_ = register_module("qkv", fused_dense(size_.width, 3));
  nn::Linear proj_ = register_module("proj", dense(size_.width, size_.width, xavier));
  nn::LayerNorm norm2_ = register_module("norm2", layer_norm(size_.width));
  nn::Linear fc1_ = register_module("fc1", dense(size_.width, 4 * size_.width, xavier));
  nn::Linear fc2_ = register_module("fc2", dense(4 * size_.width, size_.width, xavier));
};

class Model : public ImageClassifier {
 public:
  static constexpr Dimensions kFull{224, 1000, 16, 384, 6, 12};
  static constexpr Dimensions kSmall{32, 10, 4, 64, 4, 2};

  Model(const Dimensions& size, double dropout)
      : ImageClassifier(size.image, size.classes), size_(size), dropout_(dropout) {}

  Tensor forward(const Tensor& images) override {
    const int64_t side = size_.image / size_.patch;
    const Tensor along = sinusoids(torch::arange(side), size_.width / 2).to(images.device());
    const Tensor positions =
        torch::cat({along.repeat({side, 1}), along.repeat_interleave(side, 0)}, 1);
    Tensor x = drop(patches_(images).flatten(2).transpose(1, 2) + positions, dropout_);
    for (const auto& block : blocks_) x = block->forward(x);
    return head_(pre_logits_(norm_(x).mean(1)).tanh());
  }

 private:
  Dimensions size_;
  double dropout_;
  nn::Conv2d patches_ = register_module(
      "patch_embed",
      initialised(nn::Conv2d(nn::Conv2dOptions(3, size_.width, size_.patch).stride(size_.patch)),
                  lecun));
  Children<Block> blocks_ = repeat<Block>("blocks", size_.depth, size_, dropout_);
  nn::LayerNorm norm_ = register_module("norm", layer_norm(size_.width));
  nn::Linear pre_logits_ = register_module("pre_logits", dense(size_.width, size_.width, lecun));
  nn::Linear head_ = register_module("head", dense(size_.width, size_.classes, zeros));
};

}  // namespace workloads::vit
