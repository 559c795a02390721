#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace traindiff::compare {

// Chooses tensors by shell patterns. A pattern also takes everything below what it matches, so
// "optimizer" takes "optimizer.state.0.exp_avg", and it sees through wrapper prefixes.
struct NameFilter {
  std::vector<std::string> include;  // none means all
  std::vector<std::string> exclude;

  bool accepts(const std::string& name) const;
};

// The name without the parts that wrappers such as DataParallel and torch.compile put in.
std::string without_wrappers(std::string_view name);

// Those parts, as in "_orig_mod.module.".
std::string wrappers_in(std::string_view name);

}  // namespace traindiff::compare
