#pragma once

#include "formats/support/builder.hpp"
#include "formats/support/member_tree.hpp"

// The first format of torch.save, a tar archive. Some of torchvision's weights were published in
// it.
namespace traindiff::formats {

bool is_tar_save(const std::vector<Member>& members);
void read_tar_save(const std::vector<Member>& members, CheckpointBuilder& builder);

}  // namespace traindiff::formats
