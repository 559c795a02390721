#include "formats/values/logged_results.hpp"

#include <algorithm>
#include <cmath>

#include "formats/values/any_file.hpp"
#include "formats/values/vocabulary.hpp"

namespace traindiff::formats {
namespace {

bool has_last_of(const PlainValue& value, const PlainValue& other) {
  const double last = other.numbers.back();
  return std::any_of(value.numbers.begin(), value.numbers.end(), [&](double number) {
    return number == last || (std::isnan(number) && std::isnan(last));
  });
}

}  // namespace

std::vector<PlainValue> results_in_log(const SourcePtr& log, const std::string& name) {
  std::vector<PlainValue> values = values_of_file({log, name}, {});
  std::erase_if(values, [](const PlainValue& value) {
    return value.numbers.empty() || !names_score(own_name_of(value.name));
  });
  for (PlainValue& value : values) value.standing = Standing::kBookkeeping;
  return values;
}

std::string result_that_differs(const std::vector<PlainValue>& a,
                                const std::vector<PlainValue>& b) {
  for (const PlainValue& left : a) {
    const auto right =
        std::find_if(b.begin(), b.end(), [&](auto& it) { return it.name == left.name; });
    if (right == b.end() || left.numbers.empty() || right->numbers.empty()) continue;
    if (!has_last_of(left, *right) || !has_last_of(*right, left)) return own_name_of(left.name);
  }
  return "";
}

}  // namespace traindiff::formats
