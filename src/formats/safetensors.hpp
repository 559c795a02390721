#pragma once

#include "formats/support/builder.hpp"

namespace traindiff::formats {

struct SafetensorsVisitor {
  std::function<void(const std::string& name, const std::function<Array()>& decode)> tensor;
  std::function<void(const std::string& key, const std::string& text)> metadata;
};

void for_each_safetensor(const SourcePtr& file, const SafetensorsVisitor& visit);

bool looks_like_safetensors(std::string_view head);
void read_safetensors(const SourcePtr& file, CheckpointBuilder& builder);

}  // namespace traindiff::formats
