#pragma once

namespace traindiff {

// Thrown where no more runs may be started.
struct BudgetSpent {};

}  // namespace traindiff
