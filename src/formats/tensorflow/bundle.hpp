#pragma once

#include <optional>

#include "formats/support/builder.hpp"

// TensorFlow's checkpoints: PREFIX.index, and the values in PREFIX.data-00000-of-0000N.
namespace traindiff::formats {

bool looks_like_tensor_bundle(std::string_view head, const Source& file);
void read_tensor_bundle(const NamedFile& index, CheckpointBuilder& builder);

// The path of the index that belongs to a data file; nothing for other names.
std::optional<fs::path> bundle_index_of(const fs::path& data_file);

}  // namespace traindiff::formats
