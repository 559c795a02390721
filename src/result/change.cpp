#include "result/change.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace traindiff::inline result {

std::string describe(const std::vector<Change>& changes, const std::string& absent, size_t most) {
  constexpr size_t kValueWidth = 48;
  std::vector<std::string> texts;
  texts.reserve(changes.size());
  for (const Change& change : changes) {
    const auto shown = [&](const std::optional<std::string>& value) {
      return value == "" ? "''" : printable(value.value_or(absent));
    };
    const auto [a, b] = shortened_apart(shown(change.a), shown(change.b), kValueWidth);
    texts.push_back(change.sentence.empty() ? fmt::format("{} ({} vs {})", change.name, a, b)
                                            : change.sentence);
  }
  return listed(texts, most);
}

}  // namespace traindiff::inline result
