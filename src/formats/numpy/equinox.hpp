#pragma once

#include "formats/support/builder.hpp"

// Equinox writes the leaves of a model as one npy array after another, which `read_npy` reads. Its
// manual puts a line of JSON with the hyperparameters before them, and these read such a file.
namespace traindiff::formats {

bool looks_like_equinox(std::string_view head, const Source& file);
void read_equinox(const SourcePtr& file, CheckpointBuilder& builder);

}  // namespace traindiff::formats
