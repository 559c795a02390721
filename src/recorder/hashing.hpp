#pragma once

#include <span>
#include <vector>

#include "tensor/bytes.hpp"
#include "tensor/digest.hpp"

namespace traindiff::recorder {

// One digest for each buffer. Large work is shared among the cores that this process may use.
std::vector<Digest> digest_all(std::span<const Bytes> buffers);

}  // namespace traindiff::recorder
