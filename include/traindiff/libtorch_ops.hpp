// Finds LibTorch ops that give another output for the same inputs, by running each several times
// in the step that the launcher asks about. Part of <traindiff/libtorch.hpp>.
#ifndef TRAINDIFF_LIBTORCH_OPS_HPP
#define TRAINDIFF_LIBTORCH_OPS_HPP

#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>
#include <dlfcn.h>
#include <traindiff/traindiff.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <traindiff/libtorch_tensors.hpp>
#include <unordered_map>
#include <vector>

namespace traindiff::detail {

class OpRepeater {
 public:
  explicit OpRepeater(const std::vector<NamedTensor>& parameters) {
    for (const NamedTensor& parameter : parameters) {
      module_of_parameter_[parameter.tensor.unsafeGetTensorImpl()] =
          parameter.name.substr(0, parameter.name.rfind('.'));
    }
    active_ = this;
    handle_ = at::addGlobalCallback(at::RecordFunctionCallback(&on_start).needsInputs(true).scopes(
        {at::RecordScope::FUNCTION, at::RecordScope::BACKWARD_FUNCTION}));
  }
  OpRepeater(const OpRepeater&) = delete;
  OpRepeater& operator=(const OpRepeater&) = delete;
  ~OpRepeater() { at::removeCallback(handle_); }

 private:
  static constexpr int kRepeats = 12;
  // On a busy machine threads seldom overlap, so ops that scatter are given longer, and a crowd.
  static constexpr std::chrono::seconds kTimeForScattering{1};
  static constexpr int kMostPatientVisits = 3;  // of one op
  static constexpr int64_t kSmallestParallel = 1024;

  // More threads for a while. at::set_num_threads would change MKL's settings for good.
  class Crowd {
   public:
    Crowd() { set_threads(threads_ > 1 ? std::max(threads_, 8) : threads_); }
    Crowd(const Crowd&) = delete;
    Crowd& operator=(const Crowd&) = delete;
    ~Crowd() { set_threads(threads_); }

   private:
    static void set_threads(int count) {
      if (void* setter = ::dlsym(RTLD_DEFAULT, "omp_set_num_threads"))
        reinterpret_cast<void (*)(int)>(setter)(count);
    }

    int threads_ = at::get_num_threads();
  };

  static std::unique_ptr<at::ObserverContext> on_start(const at::RecordFunction& call) {
    // The threads of an op that is being repeated would wait for the lock for ever.
    if (at::in_parallel_region()) return nullptr;
    const at::RecordFunctionGuard no_callbacks(false);
    std::unique_lock lock(active_->mutex_);
    active_->follow_modules(call);
    if (call.scope() != at::RecordScope::FUNCTION || !is_worth_repeating(call)) return nullptr;
    const std::string module = active_->module_;
    const bool in_backward = active_->in_backward_;
    const bool is_patient = scatters(call.name()) &&
                            ++active_->visits_[{call.name(), in_backward}] <= kMostPatientVisits;
    lock.unlock();
    try {
      if (varies(call, {}) || (is_patient && varies_in_a_crowd(call)))
        traindiff_varying_op(call.name(), module.c_str(), in_backward ? 1 : 0);
    } catch (const c10::Error&) {
      return nullptr;  // Not every op can be called a second time.
    }
    return nullptr;
  }

  // LibTorch has no hooks on modules, so an op belongs to the one whose parameter was last used.
  // Autograd's sequence numbers lead from a backward op to its forward op.
  void follow_modules(const at::RecordFunction& call) {
    if (call.scope() == at::RecordScope::BACKWARD_FUNCTION) {
      in_backward_ = true;
      module_ = module_of_sequence_[call.seqNr()];
      return;
    }
    if (!at::GradMode::is_enabled() || call.seqNr() < 0) return;
    in_backward_ = false;
    for (const c10::IValue& input : call.inputs()) {
      if (!input.isTensor()) continue;
      const auto found = module_of_parameter_.find(input.toTensor().unsafeGetTensorImpl());
      if (found != module_of_parameter_.end()) module_ = found->second;
    }
    module_of_sequence_[call.seqNr()] = module_;
  }

  static bool is_worth_repeating(const at::RecordFunction& call) {
    const std::string_view name = call.name();
    if (name.rfind("aten::", 0) != 0 || name.find("empty") != std::string_view::npos ||
        name.find("resize") != std::string_view::npos) {
      return false;
    }
    for (const c10::IValue& input : call.inputs()) {
      if (input.isTensor() && input.toTensor().defined() &&
          (!input.toTensor().is_cpu() || input.toTensor().numel() >= kSmallestParallel)) {
        return true;
      }
    }
    return false;
  }

  static std::vector<torch::Tensor> outputs(const c10::OperatorHandle& op,
                                            const at::RecordFunction& call) {
    const torch::NoGradGuard no_grad;
    std::vector<c10::IValue> stack;
    for (const c10::IValue& input : call.inputs()) {
      const bool has_values = input.isTensor() && input.toTensor().defined();
      stack.push_back(has_values ? c10::IValue(input.toTensor().clone()) : input);
    }
    op.callBoxed(stack);
    std::vector<torch::Tensor> results;
    for (const c10::IValue& output : stack) {
      if (output.isTensor() && output.toTensor().defined() &&
          output.toTensor().is_floating_point()) {
        results.push_back(output.toTensor().contiguous().view(-1).view(at::kByte));
      }
    }
    return results;
  }

  static bool scatters(std::string_view name) {
    for (const char* word :
         {"index", "scatter", "_put", "embedding", "bincount", "pool", "sampl", "sparse"}) {
      if (name.find(word) != std::string_view::npos) return true;
    }
    return false;
  }

  static bool varies_in_a_crowd(const at::RecordFunction& call) {
    const Crowd crowd;
    return varies(call, kTimeForScattering);
  }

  static bool varies(const at::RecordFunction& call, std::chrono::seconds patience) {
    if (!call.operator_name()) return false;
    const auto op = c10::Dispatcher::singleton().findSchema(*call.operator_name());
    // Running an op on lists again would change the tensors in them a second time.
    if (!op || op->hasTag(at::Tag::nondeterministic_seeded) || op->schema().returns().empty())
      return false;
    const std::vector<torch::Tensor> first = outputs(*op, call);
    const auto end = std::chrono::steady_clock::now() + patience;
    for (int repeat = 0; repeat < kRepeats || std::chrono::steady_clock::now() < end; ++repeat) {
      const std::vector<torch::Tensor> again = outputs(*op, call);
      for (size_t i = 0; i < first.size(); ++i) {
        if (!first[i].equal(again[i])) return true;
      }
    }
    return false;
  }

  static inline OpRepeater* active_ = nullptr;

  std::mutex mutex_;
  at::CallbackHandle handle_ = 0;
  std::unordered_map<const void*, std::string> module_of_parameter_;
  std::unordered_map<int64_t, std::string> module_of_sequence_;
  std::map<std::pair<std::string, bool>, int> visits_;
  std::string module_;
  bool in_backward_ = false;
};

}  // namespace traindiff::detail

#endif
