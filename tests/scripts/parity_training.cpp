// A small network behind the C API, with switches (NAME=VALUE) for what may differ between ports.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>
#include <string>
#include <traindiff/traindiff.hpp>
#include <vector>

namespace {

using Floats = std::vector<float>;

std::map<std::string, float> switches = {
    {"port", 0},      {"seed", 1},          {"steps", 10},     {"rate", 0.1F}, {"momentum", 0.9F},
    {"data", 0},      {"other_data_at", 0}, {"loss_scale", 1}, {"leak", 0},    {"hidden", 48},
    {"zero_head", 0}, {"crash_at", 0},      {"nan_at", 0},     {"gain", 1},    {"eval_offset", 0},
    {"terms", 0},     {"state_offset", 0}};

int whole(const char* name) { return static_cast<int>(switches.at(name)); }

Floats random_values(size_t count, int seed, float size) {
  std::mt19937 random(seed);
  Floats values(count);
  for (float& value : values) value = size * (static_cast<float>(random() >> 8U) * 0x1p-23F - 1);
  return values;
}

// The port keeps its weights transposed, under other names, and adds in the other order.
struct Layer {
  Layer(int input_count, int output_count, int seed, float size)
      : inputs(input_count),
        outputs(output_count),
        weights(static_cast<size_t>(inputs) * outputs),
        gradient(weights.size()),
        velocity(weights.size()),
        magnified(weights.size()) {
    const Floats drawn = random_values(weights.size(), seed, size);
    for (int i = 0; i < inputs * outputs; ++i) weights[at(i / inputs, i % inputs)] = drawn[i];
  }

  int at(int output, int input) const {
    return is_port ? input * outputs + output : output * inputs + input;
  }

  void track(traindiff::Recorder& recorder, const std::string& layer) {
    const std::string name = layer + (is_port ? "_dense.kernel" : ".weight");
    const std::vector<int64_t> shape = {is_port ? inputs : outputs, is_port ? outputs : inputs};
    recorder.track(name, weights, shape);
    recorder.track(name, gradient, shape, TRAINDIFF_GRADIENT);
    recorder.track(name + (is_port ? ".trace" : ".momentum_buffer"), velocity, shape,
                   TRAINDIFF_OPTIMIZER);
    if (whole("terms") > 0) recorder.track(name + ".root", magnified, shape, TRAINDIFF_OPTIMIZER);
  }

  Floats forward(const float* x) const {
    Floats y(outputs);
    for (int k = 0; k < inputs * outputs; ++k) {
      const int i = is_port ? inputs * outputs - 1 - k : k;
      y[i / inputs] += weights[at(i / inputs, i % inputs)] * x[i % inputs];
    }
    return y;
  }

  Floats backward(const float* x, const Floats& from_above) {
    Floats to_below(inputs);
    for (int i = 0; i < inputs * outputs; ++i) {
      gradient[at(i / inputs, i % inputs)] += from_above[i / inputs] * x[i % inputs];
      to_below[i % inputs] += from_above[i / inputs] * weights[at(i / inputs, i % inputs)];
    }
    return to_below;
  }

  void update() {
    for (size_t i = 0; i < weights.size(); ++i) {
      velocity[i] = switches["momentum"] * velocity[i] + gradient[i];
      weights[i] -= switches["rate"] * velocity[i];
    }
    if (whole("terms") > 0) magnify_rounding(whole("terms"));
  }

  // State that, like the inverse root of a singular matrix, rests on the rounding of long sums.
  void magnify_rounding(int terms) {
    Floats row_major(weights.size());
    for (int i = 0; i < inputs * outputs; ++i) row_major[i] = weights[at(i / inputs, i % inputs)];
    for (int i = 0; i < inputs * outputs; ++i) {
      float rounded = 0;
      double exact = 0;
      for (int k = 0; k < terms; ++k) {
        const int place = is_port ? terms - 1 - k : k;
        const float term = std::abs(row_major[(i + place) % row_major.size()]) *
                           (1 + static_cast<float>(place) / static_cast<float>(terms));
        rounded += term;
        exact += term;
      }
      magnified[at(i / inputs, i % inputs)] =
          static_cast<float>(1 + switches["state_offset"] + 1000 * (rounded / exact - 1));
    }
  }

  bool is_port = whole("port") != 0;
  int inputs;
  int outputs;
  Floats weights;
  Floats gradient;
  Floats velocity;
  Floats magnified;
};

constexpr int kBatch = 32;
constexpr int kInputs = 24;
constexpr int kOutputs = 4;

// With a gain, the activation is a sine, under which training soon turns chaotic.
float take_gradients(Layer& first, Layer& head, const Floats& batch) {
  const float gain = switches["gain"];
  const float scale = switches["loss_scale"] / kBatch;
  float loss = 0;
  for (Layer* layer : {&first, &head}) std::fill(layer->gradient.begin(), layer->gradient.end(), 0);
  for (size_t example = 0; example < kBatch; ++example) {
    const float* x = &batch[example * kInputs];
    Floats hidden = first.forward(x);
    Floats slopes;
    for (float& value : hidden) {
      slopes.push_back(gain != 1   ? gain * std::cos(gain * value)
                       : value > 0 ? 1
                                   : switches["leak"]);
      value = gain != 1 ? std::sin(gain * value) : value * slopes.back();
    }
    Floats errors = head.forward(hidden.data());
    for (int i = 0; i < kOutputs; ++i) {
      errors[i] -= x[i] * x[i + 1];
      loss += scale * errors[i] * errors[i] / 2;
      errors[i] *= scale;
    }
    Floats below = head.backward(hidden.data(), errors);
    for (size_t i = 0; i < below.size(); ++i) below[i] *= slopes[i];
    first.backward(x, below);
  }
  return loss;
}

}  // namespace

int main(int argc, char** argv) {
  for (const std::string& word : std::vector<std::string>(argv + 1, argv + argc)) {
    switches.at(word.substr(0, word.find('='))) = std::stof(word.substr(word.find('=') + 1));
  }
  Layer first(kInputs, whole("hidden"), whole("seed"), 0.3F);
  Layer head(whole("hidden"), kOutputs, whole("seed") + 1000, whole("zero_head") != 0 ? 0 : 0.2F);
  Floats batch(static_cast<size_t>(kBatch) * kInputs);
  traindiff::Recorder recorder;
  first.track(recorder, "first");
  head.track(recorder, "head");
  recorder.track("x", batch, {kBatch, kInputs}, TRAINDIFF_BATCH);
  recorder.begin();
  for (int step = 1; step <= whole("steps"); ++step) {
    if (step == whole("crash_at")) {
      std::puts("out of patience");
      std::fflush(stdout);
      std::abort();
    }
    const int seed = 100 * whole("data") + step + (step == whole("other_data_at") ? 50 : 0);
    const Floats drawn = random_values(batch.size(), 5000 + seed, 1);
    std::copy(drawn.begin(), drawn.end(), batch.begin());
    if (step == whole("nan_at")) head.weights[0] = NAN;
    const float loss = take_gradients(first, head, batch);
    first.update();
    head.update();
    if (!recorder.step(loss)) break;
    recorder.log("eval_loss", loss + switches["eval_offset"]);
  }
}
