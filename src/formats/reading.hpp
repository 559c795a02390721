#pragma once

#include "formats/support/builder.hpp"

namespace traindiff::formats {

// Reads one file, a pattern of numbered shards, or a folder in one of the folder formats. An
// archive is read whole, as one checkpoint.
Checkpoint read_checkpoint(const fs::path& path, const TreePtr& tree = disk(),
                           const CheckpointBuilder::Opener& opener = {});

[[noreturn]] void throw_unreadable(const fs::path& path, const Error& cause);

}  // namespace traindiff::formats
