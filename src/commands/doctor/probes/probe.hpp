// What the probe programs share. Each computes one thing several times and prints one line:
//
//   result <tab> what the library claims <tab> what it chose <tab> a hash for each time
//   skipped <tab> why
//
// On failure it says why and exits with 1. `traindiff doctor` does all the judging.
#pragma once

#include <cmath>
#include <cstdio>
#include <functional>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace traindiff::commands::probe {

using Words = std::vector<std::string>;

inline constexpr int kRepeats = 20;

// What a probe needs is not there.
class Unavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The same on every machine, and of mixed sizes, so that the order of a sum shows in its bits.
inline std::vector<float> noise(size_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<float> values(count);
  for (float& value : values) {
    const auto bits = static_cast<int32_t>(random());
    value = std::ldexp(static_cast<float>(bits >> 8), -23 - (bits & 7));
  }
  return values;
}

class Results {
 public:
  void add(const std::vector<float>& values) {
    for (const float value : values) {
      if (!std::isfinite(value)) throw std::runtime_error("an output was not written, or is NaN");
    }
    hashes_ += " " + std::to_string(XXH3_64bits(values.data(), values.size() * sizeof(float)));
  }

  void print(const char* claim = "", const std::string& choice = "") const {
    std::printf("result\t%s\t%s\t%s\n", claim, choice.c_str(), hashes_.c_str());
  }

 private:
  std::string hashes_;
};

inline int run(int argc, char** argv, const std::function<void(const Words&)>& probe) {
  try {
    if (argc < 2) throw std::runtime_error("this program is a part of `traindiff doctor`");
    probe({argv + 1, argv + argc});
  } catch (const Unavailable& reason) {
    std::printf("skipped\t%s\n", reason.what());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
  return 0;
}

}  // namespace traindiff::commands::probe
