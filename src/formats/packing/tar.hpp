#pragma once

#include <string_view>
#include <vector>

#include "formats/support/member_tree.hpp"

namespace traindiff::formats {

bool looks_like_tar(std::string_view head);

// The files and links of a tar archive in any dialect. Their bytes stay where they are.
std::vector<Member> members_of_tar(const SourcePtr& file);

}  // namespace traindiff::formats
