#pragma once

namespace traindiff::experiment {

// Thrown where no more runs may be started.
struct BudgetSpent {};

}  // namespace traindiff::experiment
