#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/dtype.hpp"
#include "tensor/source.hpp"

namespace traindiff::formats {

// A JSON value with its members in file order, duplicates kept. The accessors throw an Error if
// the value is of another type. It keeps nlohmann-json, which is slow to compile, in one file.
struct Json {
  enum class Type : uint8_t {
    kNull,
    kBool,
    kInteger,
    kReal,
    kString,
    kArray,
    kObject,
    kFloats,    // a list of float32, as bytes in `text`; only from parse_json_of_arrays
    kIntegers,  // the same for int64
  };

  const Json* find(std::string_view name) const;
  const Json& operator[](std::string_view name) const;
  const std::string& string() const;
  int64_t integer() const;
  const std::vector<Json>& array() const;
  const std::vector<Json>& members() const;
  Shape shape() const;
  bool is_true() const { return type == Type::kBool && number != 0; }

  Type type = Type::kNull;
  int64_t number = 0;
  std::string key;   // within the enclosing object
  std::string text;  // of a string, or of a real as it was written
  std::vector<Json> children;
};

Json parse_json(const Source& source);

// Also takes NaN and Infinity, as Python and XGBoost write them.
Json parse_python_json(const Source& source);

// The same, or UBJSON, for a model that is mostly lists of numbers. The caller limits its size.
Json parse_json_of_arrays(const Source& source, bool is_ubjson);

// Hands over the members of an object one by one, so that a large header is never held as a tree.
void for_each_member(const Source& source, const std::function<void(Json&)>& visit);

}  // namespace traindiff::formats
