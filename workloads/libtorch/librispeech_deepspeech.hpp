// A DeepSpeech speech recogniser.
#pragma once

#include "librispeech.hpp"

namespace workloads::deepspeech {

using speech::BatchNorm;

struct Dimensions : speech::Sizes {
  int64_t lstm_blocks, dense_blocks;
};

class LstmBlock : public Layer {
 public:
  explicit LstmBlock(int64_t width)
      : bn_(add<BatchNorm>("bn", width)),
        lstm_(register_module("lstm",
                              nn::LSTM(nn::LSTMOptions(width, width / 2).bidirectional(true)))) {
    for (const Tensor& parameter : lstm_->parameters()) {
      (parameter.dim() == 2 ? xavier : zeros)(parameter);
    }
  }

  // Packing makes the reverse direction start at each sequence's true end.
  Tensor forward(const Tensor& x, const Tensor& mask) {
    namespace rnn = nn::utils::rnn;
    const auto packed = rnn::pack_padded_sequence(bn_->forward(x, mask), mask.sum(1).cpu(),
                                                  /*batch_first=*/true, /*enforce_sorted=*/false);
    return std::get<0>(
        rnn::pad_packed_sequence(std::get<0>(lstm_->forward_with_packed_input(packed)),
                                 /*batch_first=*/true, 0, x.size(1)));
  }

 private:
  Child<BatchNorm> bn_;
  nn::LSTM lstm_;
};

class DenseBlock : public Layer {
 public:
  explicit DenseBlock(int64_t width)
      : bn_(add<BatchNorm>("bn", width)),
        linear_(register_module("linear", dense(width, width, xavier))) {}

  Tensor forward(const Tensor& x, const Tensor& mask) {
    return linear_(bn_->forward(x, mask)).relu() * mask.unsqueeze(2);
  }

 private:
  Child<BatchNorm> bn_;
  nn::Linear linear_;
};

class Encoder : public Layer {
 public:
  static constexpr Dimensions kFull{{320'000, 256, 1024, 512}, 6, 3};
  static constexpr Dimensions kSmall{{10'481, 6, 32, 32}, 2, 1};

  Encoder(const Dimensions& size, double dropout)
      : dropout_(dropout),
        lstms_(repeat<LstmBlock>("lstms", size.lstm_blocks, size.width)),
        denses_(repeat<DenseBlock>("ffns", size.dense_blocks, size.width)) {}

  Tensor forward(Tensor x, const Tensor& mask) {
    x = drop(x, dropout_);
    for (const auto& block : lstms_) x = x + block->forward(x, mask);
    for (const auto& block : denses_) x = x + drop(block->forward(x, mask), dropout_);
    return x;
  }

 private:
  double dropout_;
  Children<LstmBlock> lstms_;
  Children<DenseBlock> denses_;
};

using Model = speech::Recogniser<Encoder>;

}  // namespace workloads::deepspeech
