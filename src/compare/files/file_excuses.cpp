#include "compare/files/file_excuses.hpp"

#include <algorithm>
#include <regex>

#include "compare/checkpoints/value_comparison.hpp"
#include "formats/values/vocabulary.hpp"

namespace traindiff::compare {
namespace {

std::vector<std::string> decimals_in(const std::string& path) {
  static const std::regex decimal(R"((?:^|[^0-9.])([0-9]{1,3}\.[0-9]+))");
  const std::string name = fs::path(path).filename();
  return {std::sregex_token_iterator(name.begin(), name.end(), decimal, 1), {}};
}

// "" for nothing. A bare number is not how a variable is read, and may be a result by chance.
std::optional<std::string> text_in(const std::string& shown) {
  if (shown == "null" || shown == "None" || shown == kMissingValue) return "";
  if (shown.size() < 2 || shown.front() != '\'' || shown.back() != '\'') return std::nullopt;
  return shown.substr(1, shown.size() - 2);
}

}  // namespace

bool has_gained_rows(const formats::Checkpoint& earlier, const formats::Checkpoint& later) {
  bool has_grown = later.values.size() > earlier.values.size();
  for (const formats::PlainValue& old : earlier.values) {
    if (old.numbers.empty() || old.standing != formats::Standing::kResult) continue;
    const auto now =
        std::find_if(later.values.begin(), later.values.end(),
                     [&](const formats::PlainValue& value) { return value.name == old.name; });
    if (now == later.values.end() || now->numbers.size() < old.numbers.size() ||
        !std::equal(old.numbers.begin(), old.numbers.end(), now->numbers.begin()))
      return false;
    if (formats::names_score(formats::own_name_of(old.name)) &&
        now->numbers.back() != old.numbers.back())
      return false;
    has_grown |= now->numbers.size() > old.numbers.size();
  }
  return has_grown;
}

bool name_other_scores(const std::string& a, const std::string& b) {
  return a != b && decimals_in(a) != decimals_in(b);
}

ValuePairs changed_values(const Settings& a, const Settings& b) {
  const auto value_in = [](const Settings& side, const std::string& name) {
    return side.contains(name) ? side.at(name) : "";
  };
  ValuePairs changed;
  for (const Settings* side : {&a, &b}) {
    for (const auto& [name, value] : *side) {
      if (value_in(a, name) != value_in(b, name))
        changed.emplace(value_in(a, name), value_in(b, name));
    }
  }
  return changed;
}

bool echoes_variable(const ScalarRow& row, const ValuePairs& changed) {
  const std::optional<std::string> a = text_in(row.a);
  const std::optional<std::string> b = text_in(row.b);
  return a && b && changed.contains({*a, *b}) &&
         !formats::names_score(formats::own_name_of(row.name));
}

}  // namespace traindiff::compare
