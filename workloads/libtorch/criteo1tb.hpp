// DLRM, which predicts clicks from 13 numbers and 26 ids.
#pragma once

#include <array>

#include "layers.hpp"

namespace workloads::criteo {

constexpr int64_t kNumbers = 13, kIds = 26;
constexpr int64_t kPairs = (kIds + 1) * (kIds + 2) / 2;

struct Dimensions {
  int64_t rows;
  std::array<int64_t, 3> bottom;
  std::array<int64_t, 5> top;
};

class Model : public Workload {
 public:
  static constexpr Dimensions kFull{4'194'304, {512, 256, 128}, {1024, 1024, 512, 256, 1}};
  static constexpr Dimensions kSmall{4096, {64, 32, 16}, {128, 128, 64, 32, 1}};

  Model(const Dimensions& size, double /*dropout*/)
      : bottom_(add_mlp("bottom_mlp", kNumbers, size.bottom, xavier)),
        table_(register_module("embedding",
                               nn::Embedding(nn::EmbeddingOptions(size.rows, size.bottom.back())))),
        top_(add_mlp("top_mlp", size.bottom.back() + kPairs, size.top,
                     [](const Tensor& weight) { nn::init::xavier_normal_(weight); })) {
    nn::init::uniform_(table_->weight, 0, 1 / std::sqrt(size.rows));
  }

  Batch make_batch(Synthetic& data, int64_t size) const override {
    return {{"numbers", data.uniform({size, kNumbers})},
            {"ids", data.integers(0, 1 << 24, {size, kIds})},
            {"clicks", data.integers(0, 2, {size}).to(torch::kFloat)}};
  }

  Tensor loss(const Batch& batch) override {
    Tensor x = batch.at("numbers");
    for (nn::Linear& layer : bottom_) x = layer(x).relu();
    const Tensor features =
        torch::cat({x.unsqueeze(1), table_(batch.at("ids") % table_->weight.size(0))}, 1);
    const Tensor pairs = torch::triu_indices(kIds + 1, kIds + 1).to(x.device());
    const Tensor products = features.bmm(features.mT()).flatten(1);
    x = torch::cat({x, products.index_select(1, pairs[0] * (kIds + 1) + pairs[1])}, 1);
    for (nn::Linear& layer : top_) x = &layer == &top_.back() ? layer(x) : layer(x).relu();
    return torch::binary_cross_entropy_with_logits(x.squeeze(1), batch.at("clicks"));
  }

 private:
  std::vector<nn::Linear> add_mlp(const std::string& name, int64_t in, at::IntArrayRef widths,
                                  Initialiser initialise) {
    return add_list(name, std::ssize(widths), [&](int64_t index) {
      nn::Linear layer = dense(index == 0 ? in : widths[index - 1], widths[index], initialise);
      nn::init::normal_(layer->bias, 0, 1 / std::sqrt(widths[index]));
      return layer;
    });
  }

  std::vector<nn::Linear> bottom_;
  nn::Embedding table_;
  std::vector<nn::Linear> top_;
};

}  // namespace workloads::criteo
