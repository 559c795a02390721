#include "formats/support/json.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

class TreeBuilder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit TreeBuilder(std::function<void(Json&)> visit) : visit_(std::move(visit)) {}

  Json parse(const Source& source) && {
    check_header_size(source.size());
    nlohmann::json::sax_parse(read_start(source, source.size()), this);
    return std::move(open_.front().children.front());
  }

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add({Json::Type::kBool, value ? 1 : 0}); }
  bool number_integer(int64_t value) override { return add({Json::Type::kInteger, value}); }
  bool number_unsigned(uint64_t value) override {
    if (value > INT64_MAX) return number_float(0, std::to_string(value));
    return number_integer(static_cast<int64_t>(value));
  }
  bool number_float(double /*value*/, const std::string& text) override {
    return add({.type = Json::Type::kReal, .text = text});
  }
  bool string(std::string& text) override {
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

  bool add(Json value) {
    check_limit(++values_, kMostObjects, "JSON values");
    value.key = std::exchange(key_, {});
    if (visit_ && open_.size() == 2 && open_.back().type == Json::Type::kObject) {
      visit_(value);
    } else {
      open_.back().children.push_back(std::move(value));
    }
    return true;
  }

  std::function<void(Json&)> visit_;
  std::vector<Json> open_ = std::vector<Json>(1);
  std::string key_;
  uint64_t values_ = 0;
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

Json parse_json(const Source& source) { return TreeBuilder({}).parse(source); }

void for_each_member(const Source& source, const std::function<void(Json&)>& visit) {
  TreeBuilder(visit).parse(source).members();
}

}  // namespace traindiff::formats
