#pragma once

#include <optional>
#include <string>

#include "formats/support/builder.hpp"

// Checkpoints that are split by tensor into several files, as Hugging Face and llama.cpp do it.
namespace traindiff::formats {

bool looks_like_shard_index(std::string_view head, const Source& file);
void read_shard_index(const SourcePtr& file, CheckpointBuilder& builder);

// "model-*-of-00003.gguf" for "model-00002-of-00003.gguf" and for itself; nothing for other names.
std::optional<std::string> shard_pattern(const std::string& file_name);

// Reads every shard of a pattern, where no index names them.
void read_numbered_shards(const std::string& pattern, CheckpointBuilder& builder);

}  // namespace traindiff::formats
