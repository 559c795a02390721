#include "formats/numpy/python_literal.hpp"

#include <fmt/core.h>

#include <charconv>

#include "base/error.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

class LiteralParser {
 public:
  explicit LiteralParser(std::string_view text) : rest_(text) {}

  Json value(size_t depth) {
    check_nesting(depth);
    check_limit(++values_, kMostEntries, "values in its header");
    if (accept("{")) return container(Json::Type::kObject, "}", depth);
    if (accept("[")) return container(Json::Type::kArray, "]", depth);
    if (accept("(")) return container(Json::Type::kArray, ")", depth);
    if (accept("'")) return string('\'');
    if (accept("\"")) return string('"');
    if (accept("True")) return {Json::Type::kBool, 1};
    if (accept("False")) return {Json::Type::kBool, 0};
    if (accept("None")) return {};
    Json integer{Json::Type::kInteger};
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), integer.number);
    if (error != std::errc()) fail();
    rest_.remove_prefix(end - rest_.begin());
    accept("L");  // Python 2
    return integer;
  }

 private:
  [[noreturn]] void fail() const {
    throw Error(fmt::format("its header is corrupt at '{}'", rest_.substr(0, 20)));
  }

  bool accept(std::string_view token) {
    while (rest_.starts_with(' ') || rest_.starts_with('\n')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  Json container(Json::Type type, std::string_view closer, size_t depth) {
    Json result{type};
    while (!accept(closer)) {
      Json item = value(depth + 1);
      if (type == Json::Type::kObject) {
        if (!accept(":")) fail();
        std::string key = item.string();
        item = value(depth + 1);
        item.key = std::move(key);
      }
      result.children.push_back(std::move(item));
      if (!accept(",") && !rest_.starts_with(closer)) fail();
    }
    return result;
  }

  // Escapes other than those of quotes and backslashes are kept as they are written.
  Json string(char quote) {
    Json result{Json::Type::kString};
    for (; !rest_.starts_with(quote); rest_.remove_prefix(1)) {
      if (rest_.size() < 2) fail();
      if (rest_[0] == '\\' && (rest_[1] == quote || rest_[1] == '\\')) rest_.remove_prefix(1);
      result.text += rest_[0];
    }
    rest_.remove_prefix(1);
    return result;
  }

  std::string_view rest_;
  uint64_t values_ = 0;
};

}  // namespace

Json parse_python_literal(std::string_view text) { return LiteralParser(text).value(0); }

}  // namespace traindiff::formats
