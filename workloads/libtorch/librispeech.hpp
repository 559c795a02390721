// What both speech models share. A mask is true where a sample, frame or label is not padding.
#pragma once

#include "layers.hpp"

namespace workloads::speech {

constexpr int64_t kFrame = 400, kHop = 160, kFft = 512, kMels = 80;

struct Sizes {
  int64_t samples, labels, vocabulary, width;
};

// Values are (batch, time, features), and the mask (batch, time).
struct Frames {
  Tensor values, mask;
};

inline Tensor mel_filters() {
  const auto mel = [](const Tensor& hertz) { return 1127 * (hertz / 700).log1p(); };
  const Tensor ends = mel(torch::tensor({125.0, 7600.0}, torch::kDouble));
  const Tensor edges = torch::linspace(ends[0].item(), ends[1].item(), kMels + 2, torch::kDouble);
  const Tensor bins = mel(torch::linspace(0, 8000, kFft / 2 + 1, torch::kDouble)).unsqueeze(1);
  return (1 - (bins - edges.slice(0, 1, -1)).abs() / (edges[1] - edges[0])).clamp_min(0);
}

inline Frames log_mel_frames(const Tensor& audio, const Tensor& mask) {
  const Tensor frames = (audio / (1 << 15)).unfold(1, kFrame + 1, kHop);
  const Tensor emphasised =
      torch::cat({0.03 * frames.slice(2, 0, 1),
                  frames.slice(2, 1, kFrame) - 0.97 * frames.slice(2, 0, kFrame - 1)},
                 2);
  const Tensor window = torch::hann_window(kFrame, torch::kDouble).to(audio);
  const Tensor power = torch::fft_rfft(emphasised * window, kFft).abs().square();
  const Tensor features = power.matmul(mel_filters().to(audio)).clamp_min(1e-5).log();
  // Near the mean and the deviation of the synthetic audio.
  return {(features - torch::linspace(-3, 4, kMels, torch::kDouble).to(audio)) / 2,
          mask.unfold(1, kFrame + 1, kHop).any(2)};
}

class LayerNorm : public Layer {
 public:
  explicit LayerNorm(int64_t width)
      : weight_(register_parameter("weight", torch::zeros(width))),
        bias_(register_parameter("bias", torch::zeros(width))) {}

  Tensor forward(const Tensor& x) {
    return torch::layer_norm(x, weight_.sizes(), 1 + weight_, bias_, 1e-6);
  }

 private:
  Tensor weight_, bias_;
};

class BatchNorm : public Layer {
 public:
  explicit BatchNorm(int64_t width)
      : weight_(register_parameter("weight", torch::zeros(width))),
        bias_(register_parameter("bias", torch::zeros(width))),
        running_mean_(register_buffer("running_mean", torch::zeros(width))),
        running_var_(register_buffer("running_var", torch::ones(width))) {}

  Tensor forward(const Tensor& x, const Tensor& mask) {
    constexpr double kMomentum = 0.001;
    const Tensor valid = mask.unsqueeze(2);
    Tensor mean = running_mean_;
    Tensor variance = running_var_;
    if (is_training()) {
      mean = (x * valid).sum({0, 1}) / mask.sum();
      variance = ((x - mean).square() * valid).sum({0, 1}) / mask.sum();
      running_mean_.mul_(1 - kMomentum).add_(mean.detach(), kMomentum);
      running_var_.mul_(1 - kMomentum).add_(variance.detach(), kMomentum);
    }
    return ((x - mean) * (variance + 0.001).rsqrt() * (1 + weight_) + bias_) * valid;
  }

 private:
  Tensor weight_, bias_, running_mean_, running_var_;
};

class Subsample : public Layer {
 public:
  explicit Subsample(int64_t width)
      : convolutions_(add_list(
            "convs", 2,
            [&](int64_t index) {
              return initialised(
                  nn::Conv2d(nn::Conv2dOptions(index == 0 ? 1 : width, width, 3).stride(2)),
                  xavier);
            })),
        linear_(register_module("linear", dense(kMels / 4 * width, width, xavier))) {}

  Frames forward(const Frames& frames) {
    Tensor x = frames.values.unsqueeze(1);
    Tensor mask = frames.mask;
    for (nn::Conv2d& layer : convolutions_) {
      mask = mask.slice(1, 0, std::nullopt, 2);
      // TensorFlow's SAME: an even length is padded at its end alone.
      x = layer(torch::constant_pad_nd(x, {x.size(3) % 2, 1, x.size(2) % 2, 1})).relu();
      x = x * mask.unsqueeze(1).unsqueeze(3);
    }
    return {linear_(x.permute({0, 2, 3, 1}).flatten(2)), mask};
  }

 private:
  std::vector<nn::Conv2d> convolutions_;
  nn::Linear linear_;
};

// `Encoder` is made from its `Dimensions`, which extend `Sizes`, and maps frames to frames.
template <typename Encoder>
class Recogniser : public Workload {
 public:
  static constexpr auto kFull = Encoder::kFull;
  static constexpr auto kSmall = Encoder::kSmall;

  Recogniser(decltype(kFull)& size, double dropout)
      : size_(size),
        subsample_(add<Subsample>("subsample", size.width)),
        encoder_(add<Encoder>("encoder", size, dropout)),
        norm_(add<LayerNorm>("norm", size.width)),
        head_(register_module("head", dense(size.width, size.vocabulary, xavier))) {}

  Batch make_batch(Synthetic& data, int64_t size) const override {
    const Tensor audio_mask = data.mask(3 * size_.samples / 4, size, size_.samples);
    const Tensor label_mask = data.mask(size_.labels / 2, size, size_.labels);
    return {{"audio", torch::where(audio_mask, 4096 * data.uniform({size, size_.samples}), 0)},
            {"audio_mask", audio_mask},
            {"labels", data.integers(1, size_.vocabulary, {size, size_.labels}) * label_mask}};
  }

  Tensor loss(const Batch& batch) override {
    const auto [x, mask] =
        subsample_->forward(log_mel_frames(batch.at("audio"), batch.at("audio_mask")));
    const Tensor logits = head_(norm_->forward(encoder_->forward(x, mask)));
    // On the CPU, because CUDA has no deterministic gradient of CTC for unequal lengths.
    const Tensor labels = batch.at("labels").cpu();
    const Tensor label_counts = (labels > 0).sum(1);
    return torch::ctc_loss(logits.log_softmax(2).transpose(0, 1).cpu(), labels, mask.sum(1).cpu(),
                           label_counts, 0, at::Reduction::Sum) /
           label_counts.sum();
  }

 private:
  Sizes size_;
  Child<Subsample> subsample_;
  Child<Encoder> encoder_;
  Child<LayerNorm> norm_;
  nn::Linear head_;
};

}  // namespace workloads::speech
