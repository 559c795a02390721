#pragma once

#include <optional>
#include <string>

#include <tuple>
#include "result/finding.hpp"

namespace traindiff::render {

// Nothing if `found` is of none of these types. A type that `wording` lacks does not compile.
template <typename... Types>
std::optional<std::string> words_among(finding::Types<Types...>, const Finding& found,
                                       const auto& wording) {
  std::optional<std::string> words;
  std::ignore = ((found.as<Types>() && (words = wording(*found.as<Types>()))) || ...);
  return words;
}

std::optional<std::string> words_about_runs(const Finding& found);
std::optional<std::string> words_about_files(const Finding& found);
std::optional<std::string> words_about_experiments(const Finding& found);
std::optional<std::string> words_about_bisection(const Finding& found);
std::optional<std::string> words_about_baselines(const Finding& found);
std::optional<std::string> words_about_ports(const Finding& found);
std::optional<std::string> words_about_passes(const Finding& found);
std::optional<std::string> words_about_tools(const Finding& found);

}  // namespace traindiff::render
