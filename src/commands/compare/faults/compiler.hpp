#pragma once

#include "commands/compare/faults/laboratory.hpp"

namespace traindiff::commands::parity {

// Has the agent run what the script hands to torch.compile as plain PyTorch.
RequestList uncompiled();

// For a B that is compiled. If it is close to A when it is not, this finds the compiler's stage,
// and the op or the pass. `cause` is kept up to date, in case the time runs out.
void blame_compiler(Laboratory& laboratory, std::optional<Cause>& cause);

}  // namespace traindiff::commands::parity
