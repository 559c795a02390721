#pragma once

#include <optional>
#include <string>

// What the usual names of tensors say about them.
namespace traindiff::compare {

// The same for the names that frameworks give to one thing: "weight" for kernel, scale and gamma,
// "bias", "mean", "variance", "first moment", "second moment", "momentum"; "" for other names.
std::string usual_role(const std::string& leaf);

// The place of a layer among those that a fused tensor stacks: queries, keys and values; or the
// gates of a recurrent cell, for its input and then for its state.
std::optional<int> place_in_fused(const std::string& tensor_name);

// PyTorch's recurrent layers have two biases that add up: the name of the other, or "".
std::string twin_bias(const std::string& name);

// A count of updates, which one framework keeps and another does not.
bool is_counter(const std::string& name);

}  // namespace traindiff::compare
