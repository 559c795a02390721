#pragma once

#include <cstdint>
#include <optional>
#include <string>

// What the path of a checkpoint, relative to the folder that was searched, says about it.
namespace traindiff::formats {

// 500 for "checkpoint-500/model.safetensors", "epoch=3-step=500.ckpt" or "500/default".
std::optional<int64_t> step_in_name(const std::string& name);

// By step, with initial weights first and the likes of "best" and "final" last; then by name, with
// numbers compared as numbers.
bool comes_before(const std::string& left, const std::string& right);

// The name without what only tells the format or the sharding: "run/model" for both
// "run/pytorch_model.bin" and "run/model.safetensors.index.json".
std::string role_of(const std::string& name);

// Among copies of one model in several formats, the lowest is the one that loaders take.
int format_rank(const std::string& name);

// Whether a model folder would keep the same weights under this name, in another format.
bool is_copy_of_model(const std::string& name);

// Whether the name ends in an extension that no checkpoint has, such as ".txt".
bool has_foreign_extension(const std::string& name);

// What macOS leaves beside the files that it shows, copies or packs.
bool is_litter(const std::string& path);

// Whether a file with this name is meant to be a checkpoint, whatever its content.
bool is_named_like_checkpoint(const std::string& name);

}  // namespace traindiff::formats
