#pragma once

#include "formats/support/builder.hpp"

// One item of an Orbax checkpoint: zarr arrays, in folders of their own or in an OCDBT database.
namespace traindiff::formats {

bool is_orbax_checkpoint(const Tree& tree, const fs::path& folder);
bool is_part_of_orbax_checkpoint(const Tree& tree, const fs::path& folder,
                                 const fs::path& relative);
void read_orbax_checkpoint(CheckpointBuilder& builder);

}  // namespace traindiff::formats
