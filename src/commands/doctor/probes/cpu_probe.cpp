// traindiff-cpu-probe fixed|arrival THREADS: a sum whose parts are added in a fixed order, or as
// their threads finish.
#include <algorithm>
#include <atomic>
#include <latch>
#include <numeric>
#include <thread>

#include "commands/doctor/probes/probe.hpp"

namespace traindiff::commands::probe {
namespace {

constexpr size_t kValues = 1U << 20U;
constexpr size_t kPiece = 256;

float threaded_sum(const std::vector<float>& values, int threads, bool in_fixed_order) {
  std::vector<float> parts(threads);
  std::atomic<float> total = 0;
  std::latch all_started(threads);
  const auto work = [&](int thread) {
    all_started.arrive_and_wait();
    for (size_t at = thread * kPiece; at < values.size(); at += threads * kPiece) {
      const float piece = std::accumulate(values.data() + at, values.data() + at + kPiece, 0.0F);
      if (in_fixed_order) {
        parts[thread] += piece;
      } else {
        total += piece;
      }
    }
  };
  std::vector<std::jthread> workers;
  workers.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) workers.emplace_back(work, thread);
  workers.clear();
  return std::accumulate(parts.begin(), parts.end(), total.load());
}

void probe_sum(const Words& words) {
  const std::vector<float> values = noise(kValues, 1);
  Results results;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    results.add({threaded_sum(values, std::max(1, std::stoi(words.at(1))), words[0] == "fixed")});
  }
  results.print();
}

}  // namespace
}  // namespace traindiff::commands::probe

int main(int argc, char** argv) {
  return traindiff::commands::probe::run(argc, argv, traindiff::commands::probe::probe_sum);
}
