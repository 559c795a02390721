// ResNet-50.
#pragma once

#include <array>

#include "imagenet.hpp"

namespace workloads::resnet {

constexpr int64_t kExpansion = 4;

struct Dimensions {
  int64_t image, classes;
  int64_t width;  // of the stem and the first stage; each later stage doubles it
  std::array<int64_t, 4> blocks;
};

class Bottleneck : public Layer {
 public:
  Bottleneck(int64_t in, int64_t width, int64_t stride)
      : conv1_(register_module("conv1", convolution(in, width, 1))),
        bn1_(register_module("bn1", nn::BatchNorm2d(width))),
        conv2_(register_module("conv2", convolution(width, width, 3, stride))),
        bn2_(register_module("bn2", nn::BatchNorm2d(width))),
        conv3_(register_module("conv3", convolution(width, width * kExpansion, 1))),
        bn3_(register_module("bn3", nn::BatchNorm2d(width * kExpansion))) {
    zeros(bn3_->weight);  // Each block starts as the identity.
    if (stride != 1 || in != width * kExpansion) {
      shortcut_ = register_module("downsample",
                                  nn::Sequential(convolution(in, width * kExpansion, 1, stride),
                                                 nn::BatchNorm2d(width * kExpansion)));
    }
  }

  Tensor forward(const Tensor& x) {
    Tensor y = bn1_(conv1_(x)).relu();
    y = bn2_(conv2_(y)).relu();
    y = bn3_(conv3_(y));
    return (y + (shortcut_ ? shortcut_->forward(x) : x)).relu();
  }

 private:
  nn::Conv2d conv1_;
  nn::BatchNorm2d bn1_;
  nn::Conv2d conv2_;
  nn::BatchNorm2d bn2_;
  nn::Conv2d conv3_;
  nn::BatchNorm2d bn3_;
  nn::Sequential shortcut_{nullptr};
};

class Model : public ImageClassifier {
 public:
  static constexpr Dimensions kFull{224, 1000, 64, {3, 4, 6, 3}};
  static constexpr Dimensions kSmall{64, 10, 8, {2, 1, 1, 1}};

  Model(const Dimensions& size, double /*dropout*/)
      : ImageClassifier(size.image, size.classes),
        stem_(register_module("conv1", convolution(3, size.width, 7, 2))),
        stem_norm_(register_module("bn1", nn::BatchNorm2d(size.width))) {
    int64_t channels = size.width;
    for (size_t stage = 0; stage < size.blocks.size(); ++stage) {
      const int64_t width = size.width << stage;
      stages_.push_back(
          add_list("layer" + std::to_string(stage + 1), size.blocks[stage], [&](int64_t block) {
            return std::make_shared<Bottleneck>(std::exchange(channels, width * kExpansion), width,
                                                stage > 0 && block == 0 ? 2 : 1);
          }));
    }
    head_ = register_module("fc", dense(channels, size.classes, [](const Tensor& weight) {
                              nn::init::normal_(weight, 0, 0.01);
                            }));
  }

  Tensor forward(const Tensor& images) override {
    Tensor x = torch::max_pool2d(stem_norm_(stem_(images)).relu(), 3, 2, 1);
    for (const auto& stage : stages_) {
      for (const auto& block : stage) x = block->forward(x);
    }
    return head_(x.mean({2, 3}));
  }

 private:
  nn::Conv2d stem_;
  nn::BatchNorm2d stem_norm_;
  std::vector<Children<Bottleneck>> stages_;
  nn::Linear head_{nullptr};
};

}  // namespace workloads::resnet
