#include "result/change.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace traindiff::inline result {

std::string describe(const std::vector<Change>& changes, const std::string& absent, size_t most) {
  constexpr size_t kValueWidth = 48;
  const auto shown = [&](const std::optional<std::string>& value) {
    return value == "" ? "''" : shortened(printable(value.value_or(absent)), kValueWidth);
  };
  std::vector<std::string> texts;
  texts.reserve(changes.size());
  for (const Change& change : changes) {
    texts.push_back(fmt::format("{} ({} vs {})", change.name, shown(change.a), shown(change.b)));
  }
  return listed(texts, most);
}

}  // namespace traindiff::inline result
