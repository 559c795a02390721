// A Conformer speech recogniser.
#pragma once

#include "librispeech.hpp"

namespace workloads::conformer {

using speech::BatchNorm;
using speech::LayerNorm;

struct Dimensions : speech::Sizes {
  int64_t heads, depth;
};

class FeedForward : public Layer {
 public:
  explicit FeedForward(int64_t width)
      : norm_(add<LayerNorm>("norm", width)),
        linear1_(register_module("linear1", dense(width, 4 * width, xavier))),
        linear2_(register_module("linear2", dense(4 * width, width, xavier))) {}

  Tensor forward(const Tensor& x, const Tensor& mask) {
    const Tensor valid = mask.unsqueeze(2);
    return linear2_(torch::silu(linear1_(norm_->forward(x))) * valid) * valid;
  }

 private:
  Child<LayerNorm> norm_;
  nn::Linear linear1_, linear2_;
};

class QueryScaler : public Layer {
 public:
  explicit QueryScaler(int64_t head_size)
      : scale_(register_parameter("scale", torch::zeros(head_size))) {}

  Tensor forward(const Tensor& query) {
    const Tensor heads = query.unflatten(2, {-1, scale_.size(0)});
    return (heads * (1.442695041 * torch::softplus(scale_))).flatten(2);
  }

 private:
  Tensor scale_;
};

class SelfAttention : public Layer {
 public:
  SelfAttention(int64_t width, int64_t heads)
      : heads_(heads),
        norm_(add<LayerNorm>("norm", width)),
        qkv_(register_module("qkv", fused_dense(width, 3))),
        scaler_(add<QueryScaler>("query_scaler", width / heads)),
        out_(register_module("out_proj", dense(width, width, xavier))) {}

  Tensor forward(const Tensor& x, const Tensor& mask) {
    const std::vector<Tensor> qkv = qkv_(norm_->forward(x)).chunk(3, 2);
    return out_(attend(scaler_->forward(qkv[0]), qkv[1], qkv[2], heads_, key_mask(mask)));
  }

 private:
  int64_t heads_;
  Child<LayerNorm> norm_;
  nn::Linear qkv_;
  Child<QueryScaler> scaler_;
  nn::Linear out_;
};

class Convolution : public Layer {
 public:
  explicit Convolution(int64_t width) : width_(width) {}

  Tensor forward(Tensor x, const Tensor& mask) {
    x = norm_->forward(x);
    const Tensor value = value_(x);
    x = value * gate_(x).sigmoid() * mask.unsqueeze(2);
    x = depthwise_(x.transpose(1, 2)).transpose(1, 2);
    return out_(torch::silu(bn_->forward(x, mask)));
  }

 private:
  int64_t width_;
  Child<LayerNorm> norm_ = add<LayerNorm>("norm", width_);
  nn::Linear value_ = register_module("value", dense(width_, width_, xavier));
  nn::Linear gate_ = register_module("gate", dense(width_, width_, xavier));
  nn::Conv1d depthwise_ = register_module(
      "depthwise",
      initialised(
          nn::Conv1d(nn::Conv1dOptions(width_, width_, 5).padding(2).groups(width_).bias(false)),
          xavier));
  Child<BatchNorm> bn_ = add<BatchNorm>("bn", width_);
  nn::Linear out_ = register_module("out_proj", dense(width_, width_, xavier));
};

class Block : public Layer {
 public:
  Block(const Dimensions& size, double dropout)
      : dropout_(dropout),
        first_(add<FeedForward>("ff1", size.width)),
        attention_(add<SelfAttention>("attn", size.width, size.heads)),
        convolution_(add<Convolution>("conv", size.width)),
        second_(add<FeedForward>("ff2", size.width)),
        norm_(add<LayerNorm>("norm", size.width)) {}

  Tensor forward(Tensor x, const Tensor& mask) {
    x = x + 0.5 * drop(first_->forward(x, mask), dropout_);
    x = x + drop(attention_->forward(x, mask), dropout_);
    x = x + drop(convolution_->forward(x, mask), dropout_);
    return norm_->forward(x + 0.5 * drop(second_->forward(x, mask), dropout_));
  }

 private:
  double dropout_;
  Child<FeedForward> first_;
  Child<SelfAttention> attention_;
  Child<Convolution> convolution_;
  Child<FeedForward> second_;
  Child<LayerNorm> norm_;
};

class Encoder : public Layer {
 public:
  static constexpr Dimensions kFull{{320'000, 256, 1024, 512}, 8, 4};
  static constexpr Dimensions kSmall{{10'481, 6, 32, 32}, 4, 2};

  Encoder(const Dimensions& size, double dropout)
      : dropout_(dropout), blocks_(repeat<Block>("blocks", size.depth, size, dropout)) {}

  Tensor forward(Tensor x, const Tensor& mask) {
    x = drop(add_positions(x), dropout_);
    for (const auto& block : blocks_) x = block->forward(x, mask);
    return x;
  }

 private:
  double dropout_;
  Children<Block> blocks_;
};

using Model = speech::Recogniser<Encoder>;

}  // namespace workloads::conformer
