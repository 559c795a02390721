#pragma once

#include "formats/support/builder.hpp"

// The folders of torch.distributed.checkpoint.
namespace traindiff::formats {

bool is_distributed_checkpoint(const Tree& tree, const fs::path& folder);
bool is_part_of_distributed_checkpoint(const Tree& tree, const fs::path& folder,
                                       const fs::path& relative);
void read_distributed_checkpoint(CheckpointBuilder& builder);

}  // namespace traindiff::formats
