// Trains through the C++ wrapper. The first argument says what goes wrong.
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string_view>
#include <traindiff/traindiff.hpp>

namespace {

bool is_first_run() {
  const bool first = !std::filesystem::exists("ran");
  std::ofstream("ran").put('x');
  return first;
}

void train(std::string_view fault) {
  const bool first_run = is_first_run();
  std::vector<double> weights = {1, 2, 0, 4};
  std::vector<float> batch = {static_cast<float>(::getpid())};
  std::vector<float> statistics = {std::nanf("1")};
  traindiff::Recorder recorder;
  recorder.track("größe <b>\x1b[2J", weights, {2, 2});
  recorder.track("batch", batch, {}, TRAINDIFF_BATCH);
  recorder.track("statistics", statistics, {}, TRAINDIFF_BUFFER);
  if (fault == "shape") recorder.track("wrong", weights, {3});
  recorder.begin();
  const int steps = fault == "longer" && !first_run ? 5 : 4;
  for (int step = 1; step <= steps; ++step) {
    weights[0] /= 2;
    if (step == 2 && fault == "zero" && !first_run) weights[2] = -0.0;
    if (fault == "slowly") ::usleep(300000);
    if (step == 2 && (fault == "always" || fault == "slowly")) weights[1] = ::getpid();
    if (step == 2 && fault == "nan") weights[1] = std::nan("");
    if (step == 2 && fault == "passing") weights[3] = first_run ? 4 : 5;
    if (step == 3 && fault == "passing") weights[3] = 4;
    if (step == 3 && fault == "vanish") std::_Exit(0);
    if (step == 3 && fault == "throw") throw std::runtime_error("swallowed");
    if (!recorder.step(fault == "nan-loss" ? std::nan("") : weights[0])) break;
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view fault = argc > 1 ? argv[1] : "";
  try {
    train(fault);
    if (fault == "second") train("always");
  } catch (const std::runtime_error&) {
    return 0;
  }
  return fault == "status" ? 3 : 0;
}
