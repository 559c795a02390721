#pragma once

#include "causes/definition.hpp"

namespace traindiff::causes {

// The experiment in which the preloaded library answers native code that asks for entropy, the time
// or the pid.
CausePin native_pin(request::Native::Source source, CauseId id, const FirstRuns& runs);

}  // namespace traindiff::causes
