#pragma once

#include "causes/definition.hpp"

namespace traindiff::causes {

// The ways to hold native code to one thread, for the cause `parallel-kernel`. Each is what its fix
// says, and the mildest comes first.
std::vector<CausePin> thread_pins(const FirstRuns& runs);

}  // namespace traindiff::causes
