#include "formats/support/json_scalars.hpp"

namespace traindiff::formats {

void add_json_scalars(CheckpointBuilder& builder, const Name& name, const Json& json) {
  using enum Json::Type;
  int64_t index = 0;
  for (const Json& item : json.children)
    add_json_scalars(builder, json.type == kArray ? name.child(index++) : name.child(item.key),
                     item);
  if (!json.children.empty() || json.type == kObject) return;
  builder.add_scalar(name, json.type == kString    ? string_scalar(json.text)
                           : json.type == kInteger ? std::to_string(json.number)
                           : json.type == kReal    ? json.text
                           : json.type == kBool    ? (json.is_true() ? "True" : "False")
                           : json.type == kArray   ? "[]"
                                                   : "None");
}

}  // namespace traindiff::formats
