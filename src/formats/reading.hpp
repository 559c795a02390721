#pragma once

#include "formats/support/builder.hpp"

namespace traindiff::formats {

// Opens a file that a checkpoint cannot do without.
SourcePtr open_existing(const fs::path& path);

// Reads one file, a pattern of numbered shards, or a folder in one of the folder formats.
Checkpoint read_checkpoint(const fs::path& path,
                           const CheckpointBuilder::Opener& opener = open_existing);

}  // namespace traindiff::formats
