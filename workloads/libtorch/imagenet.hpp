#pragma once

#include "layers.hpp"

namespace workloads {

// The data and the loss of both image classifiers.
class ImageClassifier : public Workload {
 public:
  ImageClassifier(int64_t image, int64_t classes) : image_(image), classes_(classes) {}

  Batch make_batch(Synthetic& data, int64_t size) const override {
    return {{"images", data.uniform({size, image_, image_, 3}).permute({0, 3, 1, 2}).contiguous()},
            {"labels", data.integers(0, classes_, {size})}};
  }

  Tensor loss(const Batch& batch) override {
    return nn::functional::cross_entropy(forward(batch.at("images")), batch.at("labels"));
  }

  virtual Tensor forward(const Tensor& images) = 0;

 private:
  int64_t image_;
  int64_t classes_;
};

}  // namespace workloads
