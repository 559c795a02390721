#pragma once

#include <string>
#include <vector>

#include "compare/checkpoints/name_filter.hpp"
#include "formats/hash_list.hpp"

namespace traindiff::commands {

// The digests of a checkpoint, or of all that a folder holds. Throws an Error if there are none.
std::vector<formats::HashedCheckpoint> hash_checkpoints(const std::string& path,
                                                        const compare::NameFilter& filter,
                                                        const std::vector<std::string>& ignored);

}  // namespace traindiff::commands
