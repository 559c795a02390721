#pragma once

#include <string>
#include <vector>

#include "recording/recording.hpp"

namespace traindiff::causes {

using Tuner = note::Tuned::Tuner;

bool has_tuned(const Recording& run, Tuner tuner);

// A kernel for which a tuner has chosen otherwise in two runs.
struct OtherChoice {
  std::string kernel;
  std::string a;
  std::string b;
};

// In the order in which run `a` came to them.
std::vector<OtherChoice> other_choices(const Recording& a, const Recording& b, Tuner tuner);

// "for add_kernel, one run chose BLOCK: 64 and another BLOCK: 128".
std::string choices_phrase(const std::vector<OtherChoice>& choices);

}  // namespace traindiff::causes
