#include "formats/support/json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

// A string that starts so stands for a real that JSON has no way to write.
constexpr std::string_view kRealMark = "\x7F\x7Freal:";

std::string with_reals_quoted(std::string text) {
  if (text.find("NaN") == std::string::npos && text.find("Infinity") == std::string::npos)
    return text;
  constexpr std::array<std::string_view, 3> kWords = {"NaN", "Infinity", "-Infinity"};
  std::string quoted;
  bool is_in_string = false;
  for (std::string_view rest = text; !rest.empty();) {
    const auto* word = std::find_if(kWords.begin(), kWords.end(), [&](std::string_view each) {
      return !is_in_string && rest.starts_with(each);
    });
    const bool is_real = word != kWords.end();
    const std::string_view piece = is_real ? *word : rest.substr(0, rest[0] == '\\' ? 2 : 1);
    is_in_string ^= piece == "\"";
    quoted += is_real ? fmt::format("\"{}{}\"", kRealMark, piece) : piece;
    rest.remove_prefix(piece.size());
  }
  return quoted;
}

std::string header_text(const Source& source) {
  check_header_size(source.size());
  return read_start(source, source.size());
}

float float_of(const Json& number) {
  auto value = static_cast<float>(number.number);
  const std::string& text = number.text;
  if (number.type == Json::Type::kReal &&
      std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc())
    throw Error(fmt::format("it has the number {}, which no float32 holds", shortened(text, 40)));
  return value;
}

void append_float(Json& list, float value) {
  if (list.type == Json::Type::kIntegers) {
    const std::string integers = std::exchange(list.text, {});
    for (size_t at = 0; at < integers.size(); at += sizeof(int64_t))
      append_bytes(list.text, static_cast<float>(load<int64_t>(&integers[at])));
  }
  list.type = Json::Type::kFloats;
  append_bytes(list.text, value);
}

struct Options {
  std::function<void(Json&)> visit;
  bool has_marked_reals = false;
  bool packs_numbers = false;
  nlohmann::json::input_format_t format = nlohmann::json::input_format_t::json;
};

class TreeBuilder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit TreeBuilder(Options options) : options_(std::move(options)) {}

  Json parse(std::string text) && {
    if (options_.has_marked_reals) text = with_reals_quoted(std::move(text));
    most_values_left_ = text.size();
    nlohmann::json::sax_parse(text, this, options_.format);
    return std::move(open_.front().children.front());
  }

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add({Json::Type::kBool, value ? 1 : 0}); }
  bool number_integer(int64_t value) override { return add({Json::Type::kInteger, value}); }
  bool number_unsigned(uint64_t value) override {
    if (value > INT64_MAX) return number_float(0, std::to_string(value));
    return number_integer(static_cast<int64_t>(value));
  }
  bool number_float(double value, const std::string& text) override {
    // UBJSON gives no text.
    if (text.empty() && is_in_numbers()) {
      append_float(open_.back(), static_cast<float>(value));
      return true;
    }
    return add({.type = Json::Type::kReal, .text = text.empty() ? fmt::format("{}", value) : text});
  }
  bool string(std::string& text) override {
    if (options_.has_marked_reals && text.starts_with(kRealMark))
      return add({.type = Json::Type::kReal, .text = text.substr(kRealMark.size())});
    return add({.type = Json::Type::kString, .text = text});
  }
  bool binary(binary_t& /*bytes*/) override { return null(); }
  bool key(std::string& text) override {
    key_ = text;
    return true;
  }
  bool start_object(size_t /*size*/) override { return start(Json::Type::kObject); }
  bool start_array(size_t /*size*/) override { return start(Json::Type::kArray); }
  bool end_object() override { return end(); }
  bool end_array() override { return end(); }
  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    throw Error(
        fmt::format("its JSON header is truncated or corrupt at byte {}", grouped(position)));
  }

 private:
  bool start(Json::Type type) {
    check_nesting(open_.size());
    open_.push_back({.type = type, .key = std::exchange(key_, {})});
    return true;
  }

  bool end() {
    Json value = std::move(open_.back());
    open_.pop_back();
    key_ = std::move(value.key);
    return add(std::move(value));
  }

  bool is_in_numbers() const {
    return options_.packs_numbers && open_.size() > 1 && open_.back().children.empty() &&
           open_.back().type != Json::Type::kObject;
  }

  // False if the value is no number of a list that has only numbers.
  bool pack(const Json& value) {
    if (!is_in_numbers()) return false;
    Json& list = open_.back();
    const bool is_whole = value.type == Json::Type::kInteger || value.type == Json::Type::kBool;
    if (!is_whole && value.type != Json::Type::kReal) {
      if (list.type != Json::Type::kArray) throw Error("a list of its numbers is corrupt");
      return false;
    }
    if (is_whole && list.type != Json::Type::kFloats) {
      list.type = Json::Type::kIntegers;
      append_bytes(list.text, value.number);
    } else {
      append_float(list, float_of(value));
    }
    return true;
  }

  bool add(Json value) {
    // A UBJSON list may be typed as null, and then claim any length in a few bytes.
    if (most_values_left_-- == 0)
      throw Error("it is corrupt: a list in it is longer than the file");
    if (pack(value)) return true;
    check_limit(++values_, kMostObjects, "JSON values");
    value.key = std::exchange(key_, {});
    if (options_.visit && open_.size() == 2 && open_.back().type == Json::Type::kObject) {
      options_.visit(value);
    } else {
      open_.back().children.push_back(std::move(value));
    }
    return true;
  }

  Options options_;
  std::vector<Json> open_ = std::vector<Json>(1);
  std::string key_;
  uint64_t values_ = 0;
  uint64_t most_values_left_ = 0;
};

const Json& expect(const Json& value, Json::Type type, std::string_view description) {
  if (value.type == type) return value;
  throw Error(fmt::format("its header is corrupt: {} should be {}",
                          value.key.empty() ? "a value" : "'" + shortened(value.key, 80) + "'",
                          description));
}

}  // namespace

const Json* Json::find(std::string_view name) const {
  if (type != Type::kObject) return nullptr;
  for (const Json& child : children) {
    if (child.key == name) return &child;
  }
  return nullptr;
}

const Json& Json::operator[](std::string_view name) const {
  if (const Json* member = find(name)) return *member;
  throw Error(fmt::format("its header is corrupt: '{}' is missing", name));
}

const std::string& Json::string() const { return expect(*this, Type::kString, "a string").text; }

int64_t Json::integer() const { return expect(*this, Type::kInteger, "a 63-bit integer").number; }

const std::vector<Json>& Json::array() const {
  return expect(*this, Type::kArray, "a list").children;
}

const std::vector<Json>& Json::members() const {
  return expect(*this, Type::kObject, "an object").children;
}

Shape Json::shape() const {
  Shape result;
  for (const Json& extent : array()) result.push_back(extent.integer());
  checked_element_count(result);
  return result;
}

Json parse_json(const Source& source) { return TreeBuilder({}).parse(header_text(source)); }

Json parse_python_json(const Source& source) {
  return TreeBuilder({.has_marked_reals = true}).parse(header_text(source));
}

Json parse_json_of_arrays(const Source& source, bool is_ubjson) {
  using Format = nlohmann::json::input_format_t;
  return TreeBuilder({.has_marked_reals = !is_ubjson,
                      .packs_numbers = true,
                      .format = is_ubjson ? Format::ubjson : Format::json})
      .parse(read_start(source, source.size()));
}

void for_each_member(const Source& source, const std::function<void(Json&)>& visit) {
  TreeBuilder({.visit = visit}).parse(header_text(source)).members();
}

}  // namespace traindiff::formats
