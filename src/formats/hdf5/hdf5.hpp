#pragma once

#include "formats/support/builder.hpp"
#include "formats/support/zip.hpp"

namespace traindiff::formats {

bool looks_like_hdf5(std::string_view head);
void read_hdf5(const SourcePtr& content, CheckpointBuilder& builder);

// A .keras file is a zip archive around its weights.
bool is_keras_archive(const ZipArchive& archive);
void read_keras_archive(const ZipArchive& archive, CheckpointBuilder& builder);

}  // namespace traindiff::formats
