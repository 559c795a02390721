#pragma once

#include <torch/nn.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "options.hpp"
#include "synthetic.hpp"

namespace workloads {

namespace nn = torch::nn;
using torch::Tensor;
using Batch = std::map<std::string, Tensor>;

template <typename T>
using Child = std::shared_ptr<T>;
template <typename T>
using Children = std::vector<Child<T>>;

// A module with short ways to register its children.
class Layer : public nn::Module {
 protected:
  template <typename T, typename... Arguments>
  Child<T> add(const std::string& name, const Arguments&... arguments) {
    return register_module(name, std::make_shared<T>(arguments...));
  }

  // Registers `name.0`, `name.1` and so on, each made by `make(index)`.
  template <typename Make>
  auto add_list(const std::string& name, int64_t count, const Make& make) {
    const auto list = register_module(name, nn::ModuleList());
    std::vector<decltype(make(0))> children;
    for (int64_t index = 0; index < count; ++index) {
      children.push_back(make(index));
      list->push_back(children.back());
    }
    return children;
  }

  template <typename T, typename... Arguments>
  Children<T> repeat(const std::string& name, int64_t count, const Arguments&... arguments) {
    return add_list(name, count, [&](int64_t) { return std::make_shared<T>(arguments...); });
  }

  Tensor drop(const Tensor& x, double rate) const {
    return rate > 0 && is_training() ? torch::dropout(x, rate, true) : x;
  }
};

// A reference model with its synthetic data and loss. training_loop.cpp trains it.
class Workload : public Layer {
 public:
  virtual Batch make_batch(Synthetic& data, int64_t size) const = 0;
  virtual Tensor loss(const Batch& batch) = 0;
};

// Throws std::invalid_argument if no workload has the name.
std::shared_ptr<Workload> make_workload(const Options& options);

}  // namespace workloads
