#include "commands/compare/frozen.hpp"

#include <algorithm>

namespace traindiff::commands::parity {
namespace {

// Integers, as of quantized weights, are in no map.
std::vector<Declaration> withheld_in(const FullRun& run) {
  std::vector<Declaration> tensors = run.tensors(0, Kind::kParameter);
  std::erase_if(tensors, [&](const Declaration& tensor) {
    return !encoding_of(tensor.dtype).is_float() || !run.is_withheld(tensor.name);
  });
  return tensors;
}

}  // namespace

std::optional<std::vector<compare::Link>> link_withheld(const FullRun& a, const FullRun& b) {
  std::vector<Declaration> of_b = withheld_in(b);
  std::vector<compare::Link> links;
  for (const Declaration& x : withheld_in(a)) {
    const auto is_equal = [&](const Declaration& y) {
      return x.dtype == y.dtype && x.shape == y.shape &&
             a.digest(0, Kind::kParameter, x.name) == b.digest(0, Kind::kParameter, y.name);
    };
    auto y = std::find_if(of_b.begin(), of_b.end(),
                          [&](const Declaration& each) { return each.name == x.name; });
    if (y == of_b.end() || !is_equal(*y)) y = std::find_if(of_b.begin(), of_b.end(), is_equal);
    if (y == of_b.end() || !a.is_constant(x.name) || !b.is_constant(y->name)) return std::nullopt;
    links.push_back({{{x.name}}, {{y->name}}, {}, compare::MatchedBy::kValue});
    of_b.erase(y);
  }
  return of_b.empty() ? std::optional(links) : std::nullopt;
}

}  // namespace traindiff::commands::parity
