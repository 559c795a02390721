#pragma once

#include "formats/numpy/numpy_type.hpp"
#include "formats/support/zip.hpp"

namespace traindiff::formats {

bool looks_like_npy(std::string_view head);
void read_npy(const SourcePtr& file, CheckpointBuilder& builder);

// The type, shape and order in a header, without the bytes.
NumpyArray parse_npy_header(std::string_view text);

bool is_npz(const ZipArchive& archive, const fs::path& name);
void read_npz(const ZipArchive& archive, CheckpointBuilder& builder);

}  // namespace traindiff::formats
