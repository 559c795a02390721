// Watches the first forward pass of a LibTorch model for `traindiff compare`. LibTorch has no hooks
// on modules, so a layer's output is that of the last op that takes one of its parameters. Part of
// <traindiff/libtorch.hpp>.
#ifndef TRAINDIFF_LIBTORCH_LAYERS_HPP
#define TRAINDIFF_LIBTORCH_LAYERS_HPP

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>
#include <traindiff/traindiff.h>

#include <memory>
#include <set>
#include <string>
#include <traindiff/libtorch_tensors.hpp>
#include <unordered_map>
#include <vector>

namespace traindiff::detail {

class LayerWatcher {
 public:
  explicit LayerWatcher(const std::vector<NamedTensor>& parameters) {
    for (const NamedTensor& each : parameters) {
      sources_[each.tensor.unsafeGetTensorImpl()] = {{each.name}, false, each.tensor};
    }
    active_ = this;
    handle_ = at::addThreadLocalCallback(
        at::RecordFunctionCallback(&on_start, &on_end)
            .needsInputs(true)
            .needsOutputs(true)
            .scopes({at::RecordScope::FUNCTION, at::RecordScope::BACKWARD_FUNCTION}));
  }
  LayerWatcher(const LayerWatcher&) = delete;
  LayerWatcher& operator=(const LayerWatcher&) = delete;
  ~LayerWatcher() { at::removeCallback(handle_); }

  std::vector<NamedTensor> activations() {
    has_ended_ = true;
    std::vector<NamedTensor> found;
    for (const Call& call : calls_) {
      found.push_back({call.name + " (input)", call.input, TRAINDIFF_ACTIVATION});
      found.push_back({call.name, call.output, TRAINDIFF_ACTIVATION});
    }
    return found;
  }

 private:
  static constexpr int kMostCalls = 4;  // of one layer

  // A parameter, or something computed from parameters alone.
  struct Source {
    std::set<std::string> parameters;
    bool transposed = false;
    torch::Tensor tensor;  // kept, so that no other takes its address
  };

  struct Call {
    std::string name;
    std::set<std::string> parameters;
    torch::Tensor input;
    torch::Tensor output;
  };

  struct Layer {
    size_t latest_call = 0;
    int calls = 0;
  };

  // What to do with the output of an outermost op.
  struct Op : at::ObserverContext {
    Source derived;
    std::vector<size_t> calls;
  };

  static std::unique_ptr<at::ObserverContext> on_start(const at::RecordFunction& op) {
    LayerWatcher& self = *active_;
    if (op.scope() == at::RecordScope::BACKWARD_FUNCTION) self.has_ended_ = true;
    if (self.has_ended_ || self.is_inside_op_ || !at::GradMode::is_enabled()) return nullptr;
    self.is_inside_op_ = true;
    const at::RecordFunctionGuard no_callbacks(false);
    return self.begin(op);
  }

  static void on_end(const at::RecordFunction& op, at::ObserverContext* context) {
    if (context == nullptr) return;
    const at::RecordFunctionGuard no_callbacks(false);
    active_->is_inside_op_ = false;
    active_->end(op, static_cast<const Op&>(*context));
  }

  static std::vector<torch::Tensor> tensors_in(const c10::IValue& value) {
    if (value.isTensorList()) return value.toTensorVector();
    if (value.isTensor() && value.toTensor().defined()) return {value.toTensor()};
    return {};
  }

  std::unique_ptr<Op> begin(const at::RecordFunction& op) {
    const std::string name = op.name();
    std::vector<std::pair<int, const Source*>> taken;
    torch::Tensor input;
    int position = 0;
    for (const c10::IValue& argument : op.inputs()) {
      for (const torch::Tensor& tensor : tensors_in(argument)) {
        const auto source = sources_.find(tensor.unsafeGetTensorImpl());
        if (source != sources_.end()) {
          taken.emplace_back(position, &source->second);
        } else if (!input.defined() && (tensor.dim() > 0 || tensor.requires_grad())) {
          input = tensor;
        }
      }
      ++position;
    }
    if (input.defined() && !calls_.empty() && draws_numbers(op)) {
      traindiff_random_op(op.name(), calls_.back().name.c_str());
    }
    auto context = std::make_unique<Op>();
    for (const auto& [place, source] : taken) {
      if (!input.defined()) {
        const bool swaps =
            name == "aten::t" || name == "aten::transpose" || name == "aten::numpy_T";
        context->derived.parameters.insert(source->parameters.begin(), source->parameters.end());
        context->derived.transposed = source->transposed != swaps;
        continue;
      }
      for (const std::string& parameter : source->parameters) {
        if (used_.insert(parameter).second) {
          traindiff_parameter_used(parameter.c_str(), op.name(), place, source->transposed ? 1 : 0);
        }
        add_to_call(parameter, input, *context);
      }
    }
    return context;
  }

  // A parameter that its layer's latest call has taken already begins another call.
  void add_to_call(const std::string& parameter, const torch::Tensor& input, Op& op) {
    const size_t dot = parameter.rfind('.');
    if (dot == std::string::npos) return;
    const std::string name = parameter.substr(0, dot);
    Layer& layer = layers_[name];
    if (layer.calls == 0 || calls_[layer.latest_call].parameters.count(parameter) > 0) {
      if (layer.calls == kMostCalls) return;
      layer = {calls_.size(), layer.calls + 1};
      calls_.push_back({layer.calls == 1 ? name : name + "#" + std::to_string(layer.calls),
                        {},
                        torch::Tensor(),
                        torch::Tensor()});
      if (input.is_floating_point()) calls_.back().input = input.detach().clone();
    }
    calls_[layer.latest_call].parameters.insert(parameter);
    op.calls.push_back(layer.latest_call);
  }

  void end(const at::RecordFunction& op, const Op& context) {
    for (const c10::IValue& output : op.outputs()) {
      for (const torch::Tensor& tensor : tensors_in(output)) {
        if (!context.calls.empty()) {
          const torch::Tensor copy = tensor.detach().clone();
          for (const size_t call : context.calls) calls_[call].output = copy;
          return;
        }
        if (context.derived.parameters.empty() || !tensor.requires_grad()) continue;
        sources_.emplace(tensor.unsafeGetTensorImpl(),
                         Source{context.derived.parameters, context.derived.transposed, tensor});
      }
    }
  }

  // Dropout, attention and recurrent ops are tagged as random even where their rate is zero.
  static bool draws_numbers(const at::RecordFunction& call) {
    if (!call.operator_name()) return false;
    const auto op = c10::Dispatcher::singleton().findSchema(*call.operator_name());
    if (!op || !op->hasTag(at::Tag::nondeterministic_seeded)) return false;
    const auto& arguments = op->schema().arguments();
    for (size_t i = 0; i < arguments.size() && i < call.inputs().size(); ++i) {
      const std::string& name = arguments[i].name();
      const c10::IValue& value = call.inputs()[i];
      const bool is_rate = name == "p" || name == "dropout" || name == "dropout_p";
      if (is_rate && value.isDouble() && value.toDouble() == 0) return false;
      if ((name == "train" || name == "training") && value.isBool() && !value.toBool())
        return false;
    }
    return true;
  }

  static inline LayerWatcher* active_ = nullptr;

  at::CallbackHandle handle_ = 0;
  std::unordered_map<const void*, Source> sources_;
  std::unordered_map<std::string, Layer> layers_;
  std::set<std::string> used_;
  std::vector<Call> calls_;
  bool is_inside_op_ = false;
  bool has_ended_ = false;
};

}  // namespace traindiff::detail

#endif
