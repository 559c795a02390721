#include "formats/boosting/xgboost.hpp"

#include <charconv>

#include "base/text.hpp"
#include "formats/boosting/arrays.hpp"
#include "formats/support/json_scalars.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

using namespace std::string_view_literals;
using enum Json::Type;

// A key's length may be written as an integer of any width.
bool is_ubjson(std::string_view head) {
  return head.starts_with("{L\0\0\0\0\0\0\0\7learner"sv) || head.starts_with("{i\7learner") ||
         head.starts_with("{U\7learner");
}

// It is learned, but kept as a text: "5E-1", or "[5E-1,2E0]" since XGBoost 3.1.
std::string base_scores(const std::string& text) {
  std::string bytes;
  for (const std::string& part : split(replaced(text, {{"[", ""}, {"]", ""}}), ',')) {
    float score = 0;
    const char* end = part.data() + part.size();
    if (part.empty() || std::from_chars(part.data(), end, score).ptr != end)
      throw Error("it is corrupt: its base_score is no number");
    append_bytes(bytes, score);
  }
  return bytes;
}

void add_all(CheckpointBuilder& builder, const Name& name, Json& json) {
  if (json.type == kFloats || json.type == kIntegers) {
    // It follows from "tree_info", and older files lack it.
    return add_numbers(builder, json.key == "iteration_indptr" ? name.as_attribute() : name,
                       json.type == kFloats ? DType::kFloat32 : DType::kInt64,
                       std::move(json.text));
  }
  if (name.text == "learner.learner_model_param.base_score")
    return add_numbers(builder, name, DType::kFloat32, base_scores(json.string()));
  if (json.children.empty()) return add_json_scalars(builder, name, json);
  int64_t index = 0;
  for (Json& item : json.children)
    add_all(builder, json.type == kArray ? name.child(index++) : name.child(item.key), item);
}

std::string version_text(const Json& version) {
  std::vector<std::string> parts;
  for (size_t at = 0; at < version.text.size(); at += sizeof(int64_t))
    parts.push_back(std::to_string(load<int64_t>(&version.text[at])));
  return string_scalar(joined(parts, "."));
}

}  // namespace

bool looks_like_xgboost(std::string_view head) {
  if (head.starts_with("\xEF\xBB\xBF")) head.remove_prefix(3);
  const std::string_view start = trimmed(head);
  if (is_ubjson(head)) return true;
  // Anybody's settings may start with this key.
  return start.starts_with('{') && trimmed(start.substr(1)).starts_with("\"learner\"") &&
         (head.find("\"attributes\"") != std::string_view::npos ||
          head.find("\"gradient_booster\"") != std::string_view::npos);
}

void read_xgboost(const SourcePtr& file, CheckpointBuilder& builder) {
  check_limit(file->size(), kMostTreeModelBytes, "bytes of trees");
  Json model = parse_json_of_arrays(*file, is_ubjson(read_start(*file, 32)));
  for (Json& part : model.children) {
    if (part.key == "version" && part.type == kIntegers) {
      builder.add_scalar(Name("xgboost_version"), version_text(part));
    } else {
      add_all(builder, Name().child(part.key), part);
    }
  }
}

}  // namespace traindiff::formats
