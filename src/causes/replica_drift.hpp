#pragma once

#include "compare/replicas/replica_drift.hpp"
#include "result/report.hpp"

namespace traindiff::causes {

// The agent's count of the parameters that had optimizer state as the step began.
inline constexpr std::string_view kStateSize = "optimizer:state size";

// Says which rank is the odd one, and what the step in which it parted shows of the reason.
Cause drift_cause(const compare::ReplicaDrift& drift);

// "lr is 0.01 against 0.005", for a mismatch of one of an optimizer's settings.
std::string setting_phrase(const compare::Mismatch& setting);

}  // namespace traindiff::causes
