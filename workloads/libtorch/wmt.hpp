// An encoder-decoder transformer for translation. Token 0 is padding.
#pragma once

#include "layers.hpp"

namespace workloads::wmt {

struct Dimensions {
  int64_t vocabulary, length, width, heads, depth;
};

// The encoder's output and its mask.
struct Memory {
  Tensor values, mask;
};

class SelfAttention : public Layer {
 public:
  explicit SelfAttention(const Dimensions& size) : size_(size) {}

  Tensor forward(const Tensor& x, const Tensor& mask) {
    const std::vector<Tensor> qkv = qkv_(norm_(x)).chunk(3, 2);
    return out_(attend(qkv[0], qkv[1], qkv[2], size_.heads, mask));
  }

 private:
  Dimensions size_;
  nn::LayerNorm norm_ = register_module("norm", layer_norm(size_.width));
  nn::Linear qkv_ = register_module("qkv", fused_dense(size_.width, 3, false));
  nn::Linear out_ = register_module("out_proj", dense(size_.width, size_.width, xavier, false));
};

class CrossAttention : public Layer {
 public:
  explicit CrossAttention(const Dimensions& size) : size_(size) {}

  Tensor forward(const Tensor& x, const Memory& memory) {
    const Tensor query = q_(norm_(x));
    const std::vector<Tensor> kv = kv_(memory.values).chunk(2, 2);
    return out_(attend(query, kv[0], kv[1], size_.heads, memory.mask));
  }

 private:
  Dimensions size_;
  nn::LayerNorm norm_ = register_module("norm", layer_norm(size_.width));
  nn::Linear q_ = register_module("q", dense(size_.width, size_.width, xavier, false));
  nn::Linear kv_ = register_module("kv", fused_dense(size_.width, 2, false));
  nn::Linear out_ = register_module("out_proj", dense(size_.width, size_.width, xavier, false));
};

class Block : public Layer {
 public:
  Block(const Dimensions& size, double dropout, bool is_decoder)
      : dropout_(dropout),
        self_(add<SelfAttention>("self_attn", size)),
        cross_(is_decoder ? add<CrossAttention>("cross_attn", size) : nullptr),
        norm_(register_module("norm", layer_norm(size.width))),
        linear1_(register_module("linear1", dense(size.width, size.width, xavier))),
        linear2_(register_module("linear2", dense(size.width, size.width, xavier))) {}

  Tensor forward(Tensor x, const Tensor& mask, const Memory& memory) {
    x = x + drop(self_->forward(x, mask), dropout_);
    if (cross_) x = x + drop(cross_->forward(x, memory), dropout_);
    return x + drop(linear2_(drop(linear1_(norm_(x)).relu(), dropout_)), dropout_);
  }

 private:
  double dropout_;
  Child<SelfAttention> self_;
  Child<CrossAttention> cross_;
  nn::LayerNorm norm_;
  nn::Linear linear1_, linear2_;
};

class Stack : public Layer {
 public:
  Stack(const Dimensions& size, double dropout, bool is_decoder)
      : dropout_(dropout),
        layers_(repeat<Block>("layers", size.depth, size, dropout, is_decoder)),
        norm_(register_module("norm", layer_norm(size.width))) {}

  Tensor forward(Tensor x, const Tensor& mask, const Memory& memory) {
    x = drop(add_positions(x), dropout_);
    for (const auto& layer : layers_) x = layer->forward(x, mask, memory);
    return norm_(x);
  }

 private:
  double dropout_;
  Children<Block> layers_;
  nn::LayerNorm norm_;
};

class Model : public Workload {
 public:
  static constexpr Dimensions kFull{32000, 256, 1024, 16, 6};
  static constexpr Dimensions kSmall{512, 32, 64, 4, 2};

  Model(const Dimensions& size, double dropout)
      : size_(size),
        embedding_(register_module("embedding", nn::Embedding(size.vocabulary, size.width))),
        encoder_(add<Stack>("encoder", size, dropout, false)),
        decoder_(add<Stack>("decoder", size, dropout, true)) {}

  Batch make_batch(Synthetic& data, int64_t size) const override {
    const auto sentences = [&] {
      const Tensor tokens = data.integers(1, size_.vocabulary, {size, size_.length});
      return tokens * data.mask(size_.length / 4, size, size_.length);
    };
    return {{"inputs", sentences()}, {"targets", sentences()}};
  }

  Tensor loss(const Batch& batch) override {
    const Tensor& inputs = batch.at("inputs");
    const Tensor& targets = batch.at("targets");
    const Tensor input_mask = key_mask(inputs > 0);
    const Tensor target_mask = key_mask(targets > 0).expand({-1, 1, size_.length, -1}).tril();
    const Memory memory{encoder_->forward(embedding_(inputs), input_mask, {}), input_mask};
    const Tensor shifted = torch::constant_pad_nd(targets, {1, -1});
    const Tensor x = decoder_->forward(embedding_(shifted), target_mask, memory);
    const Tensor logits = torch::linear(x, embedding_->weight) / std::sqrt(size_.width);
    return nn::functional::cross_entropy(
        logits.flatten(0, 1), targets.flatten(),
        nn::functional::CrossEntropyFuncOptions().ignore_index(0).label_smoothing(0.1));
  }

 private:
  Dimensions size_;
  nn::Embedding embedding_;
  Child<Stack> encoder_, decoder_;
};

}  // namespace workloads::wmt
