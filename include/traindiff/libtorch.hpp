// Records a LibTorch training loop in three lines:
//
//   traindiff::pin_libtorch();                           // first in main
//   traindiff::TorchRecorder recorder(*model, optimizer);
//   if (!recorder.step(loss)) break;                     // after optimizer.step()
#ifndef TRAINDIFF_LIBTORCH_HPP
#define TRAINDIFF_LIBTORCH_HPP

#include <torch/nn/module.h>
#include <torch/optim.h>
#include <torch/utils.h>
#include <traindiff/traindiff.h>

#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <traindiff/libtorch_layers.hpp>
#include <traindiff/libtorch_ops.hpp>
#include <unordered_set>
#include <utility>
#include <vector>

namespace traindiff {

// Applies the launcher's seed and switches. The program's own settings, made later, win.
inline void pin_libtorch() {
  const auto wanted = [](const char* name) -> std::optional<bool> {
    const char* value = traindiff_switch(name);
    return value == nullptr ? std::nullopt : std::optional(std::string_view(value) != "off");
  };
  at::Context& context = at::globalContext();
  if (traindiff_seed(0) == traindiff_seed(1)) torch::manual_seed(traindiff_seed(0));
  if (const char* mode = traindiff_switch("torch.deterministic")) {
    context.setDeterministicAlgorithms(mode != std::string_view("off"),
                                       mode == std::string_view("warn"));
  }
  if (const auto on = wanted("torch.fill_uninitialized")) {
    context.setDeterministicFillUninitializedMemory(*on);
  }
  if (const auto on = wanted("torch.cudnn_benchmark")) context.setBenchmarkCuDNN(*on);
  if (const auto on = wanted("torch.cudnn_deterministic")) context.setDeterministicCuDNN(*on);
  if (const auto on = wanted("torch.mkldnn_deterministic")) context.setDeterministicMkldnn(*on);
  if (const auto on = wanted("torch.tf32")) {
    context.setAllowTF32CuBLAS(*on);
    context.setAllowTF32CuDNN(*on);
  }
  if (wanted("torch.math_attention").value_or(false)) {
    context.setSDPUseFlash(false);
    context.setSDPUseMemEfficient(false);
    context.setSDPUseCuDNN(false);
  }
}

// Takes step 0 when it is made and the final state when it is destroyed. The model and the
// optimizer must outlive it.
class TorchRecorder {
 public:
  explicit TorchRecorder(torch::nn::Module& model) : TorchRecorder(model, nullptr) {}
  TorchRecorder(torch::nn::Module& model, torch::optim::Optimizer& optimizer)
      : TorchRecorder(model, &optimizer) {}
  TorchRecorder(const TorchRecorder&) = delete;
  TorchRecorder& operator=(const TorchRecorder&) = delete;

  ~TorchRecorder() {
    layers_.reset();
    repeater_.reset();
    if (std::uncaught_exceptions() > exceptions_) traindiff_fail("an exception ended the training");
    with_state_registered(traindiff_finish);
  }

  // Also records `tensor` from now on: an EMA copy, or the state of an optimizer of your own.
  void track(std::string name, torch::Tensor tensor, traindiff_kind kind = TRAINDIFF_BUFFER) {
    tracked_.push_back({std::move(name), std::move(tensor), kind});
  }

  // Optional: with the batch, the report can tell other data from other arithmetic.
  void batch(const torch::Tensor& tensor, const std::string& name = "input") {
    guarded([&] { observe({{name, tensor, TRAINDIFF_BATCH}}); });
  }

  // Optional: a value of your own to compare, such as an evaluation loss.
  void log(const std::string& name, const torch::Tensor& tensor) {
    guarded([&] {
      Named item{name, tensor.cpu(), TRAINDIFF_ACTIVATION};
      const traindiff_tensor described = describe(item);
      traindiff_log(&described);
    });
  }

  // Call it after each update. False when the launcher wants the training to stop.
  bool step(const torch::Tensor& loss) {
    repeater_.reset();
    guarded([&] {
      if (layers_ != nullptr) observe(std::exchange(layers_, nullptr)->activations());
      observe({{"loss", loss, TRAINDIFF_LOSS}});
      observe(state(/*with_gradients=*/true));
    });
    const bool goes_on = traindiff_end_step() != TRAINDIFF_STOP;
    trace_if_asked();
    return goes_on;
  }

 private:
  using Named = detail::NamedTensor;

  TorchRecorder(torch::nn::Module& model, torch::optim::Optimizer* optimizer)
      : model_(model), optimizer_(optimizer) {
    if (traindiff_is_compared() != 0) guarded([&] { take_start_values(); });
    with_state_registered(traindiff_begin);
    if (traindiff_is_compared() != 0)
      layers_ = std::make_unique<detail::LayerWatcher>(parameters());
    trace_if_asked();
  }

  void take_start_values() const {
    for (const Named& item : state(/*with_gradients=*/false)) {
      if (!item.tensor.defined() || item.tensor.layout() != at::kStrided) continue;
      const torch::Tensor value = at::empty(item.tensor.sizes(), item.tensor.scalar_type());
      if (traindiff_start_value(item.name.c_str(), value.data_ptr(), value.nbytes()) != 0) {
        item.tensor.copy_(value);
      }
    }
  }

  void trace_if_asked() {
    if (traindiff_traces_step() != 0)
      repeater_ = std::make_unique<detail::OpRepeater>(parameters());
  }

  // A failure here must cost the recording, never the training.
  template <typename Work>
  static void guarded(const Work& work) {
    if (traindiff_active() == 0) return;
    try {
      const torch::NoGradGuard no_grad;
      work();
    } catch (const std::exception& error) {
      traindiff_fail(error.what());
    }
  }

  static void observe(std::vector<Named> items) {
    std::vector<traindiff_tensor> described;
    for (Named& item : items) {
      if (item.tensor.defined()) described.push_back(describe(item));
    }
    traindiff_observe(described.data(), described.size());
  }

  void with_state_registered(int (*snapshot)()) const {
    guarded([&] {
      std::vector<Named> items = state(/*with_gradients=*/false);
      for (Named& item : items) {
        if (!item.tensor.defined()) continue;
        const traindiff_tensor described = describe(item);
        traindiff_register(&described);
      }
      snapshot();
      for (const Named& item : items) traindiff_forget(item.kind, item.name.c_str());
    });
  }

  // The model's parameters, then any that only the optimizer knows.
  std::vector<Named> parameters() const {
    std::vector<Named> found;
    std::unordered_set<void*> seen;
    const auto add = [&](const std::string& name, const torch::Tensor& tensor) {
      if (seen.insert(tensor.unsafeGetTensorImpl()).second) {
        found.push_back({name, tensor, TRAINDIFF_PARAMETER});
      }
    };
    for (const auto& item : model_.named_parameters()) add(item.key(), item.value());
    if (optimizer_ == nullptr) return found;
    for (const auto& group : optimizer_->param_groups()) {
      for (const auto& tensor : group.params()) add("param" + std::to_string(found.size()), tensor);
    }
    return found;
  }

  void add_optimizer_state(const Named& parameter, std::vector<Named>& items) const {
    namespace optim = torch::optim;
    if (optimizer_ == nullptr) return;
    const auto found = optimizer_->state().find(parameter.tensor.unsafeGetTensorImpl());
    if (found == optimizer_->state().end()) return;
    const auto add = [&](const char* slot, const torch::Tensor& tensor) {
      items.push_back({parameter.name + "." + slot, tensor, TRAINDIFF_OPTIMIZER});
    };
    const auto add_adam = [&](const auto& adam) {
      add("exp_avg", adam.exp_avg());
      add("exp_avg_sq", adam.exp_avg_sq());
      add("max_exp_avg_sq", adam.max_exp_avg_sq());
    };
    const optim::OptimizerParamState* state = found->second.get();
    if (const auto* sgd = dynamic_cast<const optim::SGDParamState*>(state)) {
      add("momentum_buffer", sgd->momentum_buffer());
    } else if (const auto* adam = dynamic_cast<const optim::AdamParamState*>(state)) {
      add_adam(*adam);
    } else if (const auto* adamw = dynamic_cast<const optim::AdamWParamState*>(state)) {
      add_adam(*adamw);
    } else if (const auto* adagrad = dynamic_cast<const optim::AdagradParamState*>(state)) {
      add("sum", adagrad->sum());
    } else if (const auto* rmsprop = dynamic_cast<const optim::RMSpropParamState*>(state)) {
      add("square_avg", rmsprop->square_avg());
      add("momentum_buffer", rmsprop->momentum_buffer());
      add("grad_avg", rmsprop->grad_avg());
    } else if (const auto* lbfgs = dynamic_cast<const optim::LBFGSParamState*>(state)) {
      add("d", lbfgs->d());
      add("H_diag", lbfgs->H_diag());
      add("prev_flat_grad", lbfgs->prev_flat_grad());
    }
  }

  // LibTorch replaces gradients and optimizer state as it goes, so they are looked up each time.
  std::vector<Named> state(bool with_gradients) const {
    std::vector<Named> items = tracked_;
    for (const Named& parameter : parameters()) {
      items.push_back(parameter);
      if (with_gradients && parameter.tensor.defined()) {
        items.push_back({parameter.name, parameter.tensor.grad(), TRAINDIFF_GRADIENT});
      }
      add_optimizer_state(parameter, items);
    }
    for (const auto& item : model_.named_buffers()) {
      items.push_back({item.key(), item.value(), TRAINDIFF_BUFFER});
    }
    return items;
  }

  torch::nn::Module& model_;
  torch::optim::Optimizer* optimizer_;
  std::vector<Named> tracked_;
  std::unique_ptr<detail::OpRepeater> repeater_;
  std::unique_ptr<detail::LayerWatcher> layers_;
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace traindiff

#endif
