#pragma once

#include <any>
#include <type_traits>
#include <vector>

#include "result/findings/baselines.hpp"
#include "result/findings/bisection.hpp"
#include "result/findings/experiments.hpp"
#include "result/findings/files.hpp"
#include "result/findings/passes.hpp"
#include "result/findings/ports.hpp"
#include "result/findings/runs.hpp"
#include "result/findings/tools.hpp"

namespace traindiff::inline result {

template <typename T, typename... Others>
constexpr bool is_among(finding::Types<Others...>) {
  return (std::is_same_v<T, Others> || ...);
}

template <typename T>
concept Listed = is_among<T>(finding::OfRuns()) || is_among<T>(finding::OfFiles()) || is_among<T>(
    finding::OfExperiments()) || is_among<T>(finding::OfBaselines()) ||
    is_among<T>(finding::OfPorts()) || is_among<T>(finding::OfPasses()) || is_among<T>(
        finding::OfTools()) || is_among<T>(finding::OfBisection());

// One thing that a report says, or nothing. It is a variant of the types in findings/, which as a
// std::variant would be compiled in every file. src/render/wording has the words for each.
class Finding {
 public:
  Finding() = default;
  template <Listed T>
  Finding(T found) : found_(std::move(found)) {}

  explicit operator bool() const { return found_.has_value(); }

  // Null if it is of another type.
  template <Listed T>
  const T* as() const {
    return std::any_cast<T>(&found_);
  }
  template <Listed T>
  T* as() {
    return std::any_cast<T>(&found_);
  }

 private:
  std::any found_;
};

// One that stands twice is shown once.
struct Findings : std::vector<Finding> {
  using vector::vector;

  void add(Finding found) {
    if (found) push_back(std::move(found));
  }
  void add(const Findings& more) { insert(end(), more.begin(), more.end()); }
  void add_quoted(const std::vector<std::string>& texts) {
    for (const std::string& text : texts) add(finding::Quoted{text});
  }
  void add_first(Finding found) { insert(begin(), std::move(found)); }

  template <std::derived_from<finding::NameList> T>
  void add_names(const finding::Names& names) {
    if (!names.empty()) add(T{names});
  }
};

}  // namespace traindiff::inline result
