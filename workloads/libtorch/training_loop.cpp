#include <c10/core/impl/LocalDispatchKeySet.h>
#include <torch/optim.h>

#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <traindiff/libtorch.hpp>

#include "shampoo.hpp"
#include "workload.hpp"

namespace workloads {
namespace {

constexpr double kLearningRate = 0.001;

void print_parameter_count(const Workload& model) {
  long long count = 0;
  for (const Tensor& parameter : model.parameters()) count += parameter.numel();
  std::printf("%lld parameters\n", count);
}

// LibTorch's modules cannot be made on the meta device. Sending their initialisers there has the
// same effect: no page of a parameter is ever touched.
void count_parameters(const Options& options) {
  const c10::impl::IncludeDispatchKeyGuard no_arithmetic(c10::DispatchKey::Meta);
  print_parameter_count(*make_workload(options));
}

torch::Device usable_device(const std::string& name) {
  try {
    return torch::empty(1, torch::Device(name)).device();
  } catch (const c10::Error& error) {
    const std::string reason = error.what_without_backtrace();
    throw std::invalid_argument("cannot use --device " + name + ": " +
                                reason.substr(0, reason.find(". ")));
  }
}

std::unique_ptr<torch::optim::Optimizer> make_optimizer(const std::string& name, Workload& model) {
  if (name == "shampoo") return std::make_unique<Shampoo>(model, kLearningRate);
  if (name == "adam")
    return std::make_unique<torch::optim::Adam>(model.parameters(), kLearningRate);
  return std::make_unique<torch::optim::SGD>(model.parameters(), kLearningRate);
}

Batch on_device(Batch batch, torch::Device device) {
  for (auto& [name, tensor] : batch) tensor = tensor.to(device);
  return batch;
}

double gradient_norm(const Workload& model) {
  std::vector<Tensor> norms;
  for (const Tensor& parameter : model.parameters()) norms.push_back(parameter.grad().norm());
  return torch::stack(norms).norm().item<double>();
}

double evaluate(Workload& model, const Batch& batch) {
  const torch::NoGradGuard no_grad;
  model.eval();
  const auto loss = model.loss(batch).item<double>();
  model.train();
  return loss;
}

void train(const Options& options) {
  traindiff::pin_libtorch();
  const uint64_t seed = options.seed.value_or(traindiff_seed(0));
  torch::manual_seed(seed);
  const torch::Device device = usable_device(options.device);
  const auto model = make_workload(options);
  model->to(device);
  print_parameter_count(*model);
  const auto batch_of = [&](int64_t step) {
    Synthetic data(seed, step);
    return model->make_batch(data, options.batch);
  };
  const Batch eval_batch = on_device(batch_of(0), device);

  const auto optimizer = make_optimizer(options.optimizer, *model);
  traindiff::TorchRecorder recorder(*model, *optimizer);
  if (const auto* shampoo = dynamic_cast<const Shampoo*>(optimizer.get())) {
    for (const auto& [name, tensor] : shampoo->named_state()) {
      recorder.track(name, tensor, TRAINDIFF_OPTIMIZER);
    }
  }
  for (long long step = 1; step <= options.steps; ++step) {
    const Batch batch = batch_of(step);
    for (const auto& [name, tensor] : batch) recorder.batch(tensor, "batch." + name);
    optimizer->zero_grad();
    const Tensor loss = model->loss(on_device(batch, device));
    loss.backward();
    optimizer->step();
    const bool goes_on = recorder.step(loss);
    const double eval_loss = evaluate(*model, eval_batch);
    recorder.log("eval_loss", torch::tensor(eval_loss));
    std::printf("step %lld loss %.6f grad_norm %.6f eval_loss %.6f\n", step, loss.item<double>(),
                gradient_norm(*model), eval_loss);
    if (!goes_on) break;
  }
}

}  // namespace
}  // namespace workloads

int main(int argc, char** argv) {
  try {
    const workloads::Options options = workloads::parse_options(argc, argv);
    if (options.help) {
      std::puts(workloads::kUsage);
    } else if (options.count_parameters) {
      workloads::count_parameters(options);
    } else {
      workloads::train(options);
    }
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return 2;
  }
}
