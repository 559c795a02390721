// Lines of KEY=VALUE for the model and for each tree, then the importances and the parameters.
#include "formats/boosting/lightgbm.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.hpp"
#include "formats/boosting/arrays.hpp"
#include "formats/support/limits.hpp"
#include "formats/values/value_set.hpp"

namespace traindiff::formats {
namespace {

constexpr auto kReals = std::to_array<std::string_view>(
    {"split_gain", "threshold", "leaf_value", "leaf_weight", "internal_value", "internal_weight",
     "leaf_const", "leaf_coeff"});
constexpr auto kIntegers = std::to_array<std::string_view>(
    {"split_feature", "decision_type", "left_child", "right_child", "leaf_count", "internal_count",
     "cat_boundaries", "cat_threshold", "num_features", "leaf_features"});

template <typename Number>
std::string numbers_in(std::string_view text, const Name& name) {
  std::string bytes;
  while (!(text = trimmed(text)).empty()) {
    const std::string_view word = text.substr(0, text.find(' '));
    Number number{};
    const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
    if (end != word.end() || error != std::errc()) {
      throw Error(fmt::format("it is corrupt: {} has '{}' where a number should be", name.text,
                              shortened(word, 40)));
    }
    append_bytes(bytes, number);
    text.remove_prefix(word.size());
  }
  return bytes;
}

class ModelReader {
 public:
  explicit ModelReader(CheckpointBuilder& builder) : builder_(builder) {}

  void read(std::string_view text) && {
    while (!text.empty()) {
      const size_t end = std::min(text.find('\n'), text.size());
      const std::string_view line = trimmed(text.substr(0, end));
      if (!line.empty()) add(line);
      if (is_in_tree_) tree_sizes_.back() += end + 1;
      text.remove_prefix(std::min(end + 1, text.size()));
    }
    if (!awaited_.empty())
      throw Error(fmt::format("it is truncated: the line '{}' is missing", awaited_));
    // They follow from the trees, unless the file was edited. LightGBM cannot load it then.
    if (stated_sizes_ && *stated_sizes_ != fmt::format("{}", fmt::join(tree_sizes_, " ")))
      builder_.add_scalar(Name("tree_sizes"), "wrong: " + string_scalar(*stated_sizes_));
  }

 private:
  void add(std::string_view line) {
    if (line == awaited_) {
      awaited_ = "";
      return enter({});
    }
    if (line.starts_with("Tree=")) {
      tree_sizes_.push_back(0);
      return enter(Name("trees").child(line.substr(5)), true);
    }
    if (line == "feature_importances:" || line == "feature importances:")
      return enter(Name("feature_importances"));
    if (line == "parameters:") {
      awaited_ = "end of parameters";
      return enter(Name("parameters"));
    }
    if (line.starts_with('[') && line.ends_with(']')) line = line.substr(1, line.size() - 2);
    // A feature's name may hold either sign.
    const size_t sign = section_.text == "feature_importances" && !line.starts_with("pandas_")
                            ? line.rfind('=')
                            : line.find_first_of("=:");
    add(line.substr(0, sign), sign == std::string_view::npos ? "" : trimmed(line.substr(sign + 1)));
  }

  void add(std::string_view key, std::string_view value) {
    const Name name = section_.child(key);
    const auto is_among = [&](const auto& keys) {
      return is_in_tree_ && std::find(keys.begin(), keys.end(), key) != keys.end();
    };
    if (is_among(kReals))
      return add_numbers(builder_, name, DType::kFloat64, numbers_in<double>(value, name));
    if (is_among(kIntegers))
      return add_numbers(builder_, name, DType::kInt64, numbers_in<int64_t>(value, name));
    // The lengths of the trees' texts. Only files that have them mark the end of the trees.
    if (name.text == "tree_sizes") {
      awaited_ = "end of trees";
      stated_sizes_ = value;
      return;
    }
    builder_.add_scalar(name, number_in(value) ? std::string(value) : string_scalar(value));
  }

  void enter(Name section, bool is_tree = false) {
    if (is_in_tree_ && section.text == "feature_importances") awaited_ = "";
    section_ = std::move(section);
    is_in_tree_ = is_tree;
  }

  CheckpointBuilder& builder_;
  Name section_;
  bool is_in_tree_ = false;
  std::string_view awaited_;
  std::optional<std::string> stated_sizes_;
  std::vector<size_t> tree_sizes_;
};

}  // namespace

bool looks_like_lightgbm(std::string_view head) {
  constexpr size_t kTellingBytes = 512;
  const std::string start = normalised_text(head.substr(0, kTellingBytes));
  return trimmed(start).starts_with("tree") && start.find("\nnum_class=") != std::string::npos &&
         start.find("\nmax_feature_idx=") != std::string::npos;
}

void read_lightgbm(const SourcePtr& file, CheckpointBuilder& builder) {
  check_limit(file->size(), kMostTreeModelBytes, "bytes of trees");
  const std::string text = normalised_text(read_start(*file, file->size()));
  if (text.find("\nTree=") == std::string::npos && text.find("\nend of trees") == std::string::npos)
    throw Error("it is truncated: it ends before its first tree");
  ModelReader(builder).read(text);
}

}  // namespace traindiff::formats
