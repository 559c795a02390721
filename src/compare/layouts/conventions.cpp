#include "compare/layouts/conventions.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <vector>

#include "base/text.hpp"
#include "compare/layouts/tensor_map.hpp"

namespace traindiff::compare {
namespace {

bool is_among(const std::string& word, std::string_view words) {
  const std::vector<std::string> all = split(words, ' ');
  return std::find(all.begin(), all.end(), lower_case(word)) != all.end();
}

}  // namespace

std::string usual_role(const std::string& leaf) {
  static const std::map<std::string, std::string> kRoles = {
      {"weight", "weight kernel scale gamma embedding embeddings w"},
      {"bias", "bias beta offset b"},
      {"mean", "mean running_mean moving_mean"},
      {"variance", "var variance running_var moving_variance"},
      {"first moment", "exp_avg mu m"},
      {"second moment", "exp_avg_sq square_avg nu v"},
      {"momentum", "momentum_buffer trace velocity"},
      {"sum of squares", "sum sum_of_squares accumulator"}};
  for (const auto& [role, names] : kRoles) {
    if (is_among(leaf, names)) return role;
  }
  return "";
}

std::optional<int> place_in_fused(const std::string& tensor_name) {
  static const std::vector<std::string> kInOrder = {
      "q query wq w_q q_proj q_proj_weight to_q query_proj q_lin linear_q",
      "k key wk w_k k_proj k_proj_weight to_k key_proj k_lin linear_k",
      "v value wv w_v v_proj v_proj_weight to_v value_proj v_lin linear_v",
      "ii ir dense_i",
      "if if_ iz",
      "ig in in_",
      "io",
      "hi hr dense_h",
      "hf hz",
      "hg hn",
      "ho"};
  const std::string parent = parent_of(tensor_name);
  const std::string layer = parent.substr(parent.find_last_of("./") + 1);
  for (size_t place = 0; place < kInOrder.size(); ++place) {
    if (is_among(layer, kInOrder[place]) || is_among(leaf_of(tensor_name), kInOrder[place])) {
      return static_cast<int>(place);
    }
  }
  return std::nullopt;
}

std::string twin_bias(const std::string& name) {
  for (const auto& [own, other] :
       {std::pair("bias_ih", "bias_hh"), std::pair("bias_hh", "bias_ih")}) {
    if (const size_t at = name.rfind(own); at != std::string::npos) {
      return std::string(name).replace(at, std::string_view(own).size(), other);
    }
  }
  return "";
}

bool is_counter(const std::string& name) {
  return is_among(leaf_of(name), "num_batches_tracked step count iterations");
}

}  // namespace traindiff::compare
