// A graph network with a known fault: the backward pass of indexing adds on several threads.
#pragma once

#include "workload.hpp"

namespace workloads::gather {

constexpr int64_t kNodes = 300;
constexpr int64_t kEdgesPerExample = 1250;
constexpr int64_t kFeatures = 16;
constexpr int64_t kWidth = 32;

class Model : public Workload {
 public:
  Batch make_batch(Synthetic& data, int64_t size) const override {
    return {{"nodes", data.uniform({kNodes, kFeatures})},
            {"senders", data.integers(0, kNodes, {size * kEdgesPerExample})}};
  }

  Tensor loss(const Batch& batch) override {
    const Tensor& nodes = batch.at("nodes");
    const Tensor& senders = batch.at("senders");
    return score_(encode_(nodes).index({senders}) *
                  torch::linspace(0, 1, senders.size(0), nodes.options()).unsqueeze(1))
        .square()
        .mean();
  }

 private:
  nn::Linear encode_ = register_module("encode", nn::Linear(kFeatures, kWidth));
  nn::Linear score_ = register_module("score", nn::Linear(kWidth, 1));
};

}  // namespace workloads::gather
