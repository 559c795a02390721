#include "compare/checkpoints/name_filter.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>

namespace traindiff::compare {
namespace {

constexpr std::array<std::string_view, 5> kWrappers = {"module.", "_orig_mod.", "_forward_module.",
                                                       "_fsdp_wrapped_module.",
                                                       "_checkpoint_wrapped_module."};

std::string select_parts(std::string_view name, bool wrappers) {
  std::string selected;
  while (!name.empty()) {
    const std::string_view part = name.substr(0, std::min(name.find('.'), name.size() - 1) + 1);
    if ((std::find(kWrappers.begin(), kWrappers.end(), part) != kWrappers.end()) == wrappers) {
      selected += part;
    }
    name.remove_prefix(part.size());
  }
  return selected;
}

bool matches(const std::string& pattern, const std::string& name) {
  if (name == pattern || ::fnmatch(pattern.c_str(), name.c_str(), FNM_LEADING_DIR) == 0)
    return true;
  const std::string below = pattern + (pattern.ends_with('.') ? "*" : ".*");
  return ::fnmatch(below.c_str(), name.c_str(), 0) == 0;
}

bool matches_any(const std::vector<std::string>& patterns, const std::string& name) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    return matches(pattern, name) || matches(pattern, without_wrappers(name));
  });
}

}  // namespace

bool NameFilter::accepts(const std::string& name) const {
  return (include.empty() || matches_any(include, name)) && !matches_any(exclude, name);
}

std::string without_wrappers(std::string_view name) { return select_parts(name, false); }

std::string wrappers_in(std::string_view name) { return select_parts(name, true); }

}  // namespace traindiff::compare
