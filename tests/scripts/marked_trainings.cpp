// Marks trainings within one process, and prints how they compare.
#include <cstdio>
#include <traindiff/marks.hpp>
#include <traindiff/traindiff.hpp>

namespace {

void train(const std::string& label) {
  const traindiff::Mark mark(label);
  if (label == "idle") return;
  std::vector<float> weights = {1, 2};
  traindiff::Recorder recorder;
  recorder.track("weights", weights);
  recorder.begin();
  for (int step = 1; step <= 4; ++step) {
    weights[0] /= 2;
    if (label == "faulty" && step == 3) weights[1] += 0.25F;
    if (label == "thrown" && step == 2) throw std::runtime_error("thrown");
    if (label == "nested") const traindiff::Mark inner("inner");
    recorder.step(weights[0]);
  }
}

}  // namespace

int main(int argc, char** argv) {
  train("first");
  for (int i = 1; i < argc; ++i) {
    const std::string label = argv[i];
    try {
      if (label != "unknown") train(label);
    } catch (const std::runtime_error& error) {
      std::printf("caught %s\n", error.what());
    }
    try {
      const traindiff::Comparison result = traindiff::compare_marks("first", label);
      std::printf("%s %d: %d steps, %d %s %g\n", label.c_str(), result.verdict,
                  static_cast<int>(result.steps), static_cast<int>(result.first_step.value_or(-1)),
                  result.first_name.c_str(), result.max_abs);
    } catch (const std::runtime_error& error) {
      std::printf("caught %s\n", error.what());
    }
  }
}
