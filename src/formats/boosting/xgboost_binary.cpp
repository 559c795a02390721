// XGBoost's own structs as they lie in memory: the learner's, the booster's, and those of each
// tree. A text or a vector follows its length in 8 bytes.
#include <array>

#include "formats/boosting/arrays.hpp"
#include "formats/boosting/xgboost.hpp"
#include "formats/embedded.hpp"
#include "formats/support/cursor.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

constexpr std::string_view kMagic = "binf";  // which most releases leave out

struct Learner {
  float base_score;
  uint32_t num_feature;
  int32_t num_class;
  int32_t has_attributes;
  int32_t has_metrics;
  std::array<uint32_t, 2> version;
  uint32_t num_target;
  std::array<int32_t, 26> rest;
};

struct Forest {
  uint32_t num_trees;
  int32_t num_parallel_tree;
  std::array<int32_t, 38> rest;
};

struct TreeHeader {
  int32_t roots;
  uint32_t num_nodes;
  int32_t num_deleted;
  std::array<int32_t, 34> rest;
};

// The top bit of `parent` says which child this is, and that of `feature` where missing values go.
struct TreeNode {
  uint32_t parent;
  int32_t left;
  int32_t right;
  uint32_t feature;
  float condition;
};

struct NodeStatistics {
  float loss_change;
  float sum_hessian;
  float base_weight;
  int32_t leaf_children;
};

constexpr size_t kLinearHeaderBytes = 136;
constexpr uint32_t kTopBit = 1U << 31U;

std::string text_at(Cursor& cursor) { return std::string(cursor.bytes(cursor.number<uint64_t>())); }

class BinaryReader {
 public:
  BinaryReader(const SourcePtr& file, CheckpointBuilder& builder)
      : cursor_(file), builder_(builder) {}

  void read() && {
    if (cursor_.peek(kMagic.size()) == kMagic) cursor_.skip(kMagic.size());
    const auto learner = cursor_.number<Learner>();
    const Name parameters = learner_.child("learner_model_param");
    std::string score;
    append_bytes(score, learner.base_score);
    add_numbers(builder_, parameters.child("base_score"), DType::kFloat32, score);
    add_count(parameters.child("num_feature"), learner.num_feature);
    add_count(parameters.child("num_class"), learner.num_class);
    add_count(parameters.child("num_target"), std::max(learner.num_target, 1U));
    builder_.add_scalar(learner_.child("objective").child("name"), string_scalar(text_at(cursor_)));
    read_booster(learner_.child("gradient_booster"));
    for (auto left = learner.has_attributes != 0 ? cursor_.number<uint64_t>() : 0; left > 0;
         --left) {
      const Name name = learner_.child("attributes").child(text_at(cursor_));
      builder_.add_scalar(name, string_scalar(text_at(cursor_)));
    }
    if (cursor_.left() > 0)
      add_embedded_bytes(builder_, learner_.child("metrics"), cursor_.take(cursor_.left()));
  }

 private:
  // The JSON form has these as texts.
  void add_count(const Name& name, int64_t count) {
    builder_.add_scalar(name, string_scalar(std::to_string(count)));
  }

  void add_vector(const Name& name) {
    const auto count = cursor_.number<uint64_t>();
    const SourcePtr values = cursor_.take(checked_product(count, sizeof(float)));
    builder_.add_tensor(name, [&] {
      return Array{DType::kFloat32, {static_cast<int64_t>(count)}, values};
    });
  }

  void read_booster(const Name& booster) {
    const std::string kind = text_at(cursor_);
    builder_.add_scalar(booster.child("name"), string_scalar(kind));
    if (kind == "gblinear") {
      cursor_.skip(kLinearHeaderBytes);
      return add_vector(booster.child("model").child("weights"));
    }
    const Name model = (kind == "dart" ? booster.child("gbtree") : booster).child("model");
    const auto forest = cursor_.number<Forest>();
    add_count(model.child("gbtree_model_param").child("num_parallel_tree"),
              forest.num_parallel_tree);
    for (int64_t index = 0; index < forest.num_trees; ++index)
      read_tree(model.child("trees").child(index));
    add_column(model.child("tree_info"), records<int32_t>(forest.num_trees),
               [](int32_t group) { return group; });
    if (kind == "dart" && forest.num_trees > 0) add_vector(booster.child("weight_drop"));
  }

  void read_tree(const Name& tree) {
    const auto header = cursor_.number<TreeHeader>();
    add_count(tree.child("tree_param").child("num_deleted"), header.num_deleted);
    const std::vector<TreeNode> nodes = records<TreeNode>(header.num_nodes);
    add_column(tree.child("parents"), nodes, [](auto& node) { return node.parent & ~kTopBit; });
    add_column(tree.child("left_children"), nodes, &TreeNode::left);
    add_column(tree.child("right_children"), nodes, &TreeNode::right);
    add_column(tree.child("split_indices"), nodes,
               [](auto& node) { return node.feature & ~kTopBit; });
    add_column(tree.child("default_left"), nodes, [](auto& node) { return node.feature >> 31U; });
    add_column(tree.child("split_conditions"), nodes, &TreeNode::condition);
    // This form has no splits on categories.
    add_column(tree.child("split_type"), nodes, [](auto& /*node*/) { return 0; });
    const std::vector<NodeStatistics> statistics = records<NodeStatistics>(header.num_nodes);
    add_column(tree.child("loss_changes"), statistics, &NodeStatistics::loss_change);
    add_column(tree.child("sum_hessian"), statistics, &NodeStatistics::sum_hessian);
    add_column(tree.child("base_weights"), statistics, &NodeStatistics::base_weight);
  }

  template <typename Record>
  std::vector<Record> records(uint32_t count) {
    std::vector<Record> all;
    for (; count > 0; --count) all.push_back(cursor_.number<Record>());
    return all;
  }

  template <typename Record, typename Field>
  void add_column(const Name& name, const std::vector<Record>& rows, const Field& field) {
    constexpr bool kIsReal =
        std::is_floating_point_v<std::decay_t<std::invoke_result_t<Field, const Record&>>>;
    std::string bytes;
    for (const Record& row : rows)
      append_bytes<std::conditional_t<kIsReal, float, int64_t>>(bytes, std::invoke(field, row));
    add_numbers(builder_, name, kIsReal ? DType::kFloat32 : DType::kInt64, std::move(bytes));
  }

  Cursor cursor_;
  CheckpointBuilder& builder_;
  const Name learner_ = Name().child("learner");
};

}  // namespace

// After the learner's struct come the names of the objective and of the booster.
bool looks_like_xgboost_binary(std::string_view head) {
  constexpr size_t kLength = sizeof(uint64_t);
  if (head.starts_with(kMagic)) head.remove_prefix(kMagic.size());
  if (head.size() < sizeof(Learner) + kLength) return false;
  head.remove_prefix(sizeof(Learner));
  const auto objective = load<uint64_t>(head.data());
  if (objective > 64 || head.size() < objective + 2 * kLength) return false;
  head.remove_prefix(kLength + objective);
  const std::string_view booster = head.substr(kLength, load<uint64_t>(head.data()));
  return booster == "gbtree" || booster == "dart" || booster == "gblinear";
}

void read_xgboost_binary(const SourcePtr& file, CheckpointBuilder& builder) {
  check_limit(file->size(), kMostTreeModelBytes, "bytes of trees");
  BinaryReader(file, builder).read();
}

}  // namespace traindiff::formats
