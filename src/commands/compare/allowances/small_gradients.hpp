#pragma once

#include "compare/layouts/values.hpp"

namespace traindiff::commands::parity {

// Adam and its kin divide a gradient by its own size. So an element that is no larger than the gap
// between the sides still makes a whole update, of either sign. Each element of an update may
// therefore differ by the share by which its own gradient does, if the gradients are within their
// noise. For all but a few elements that share is tiny.
struct SmallGradients {
  // What is left of the distance between the updates.
  static double distance_beyond(const compare::Values& update_a, const compare::Values& update_b,
                                const compare::Values& gradient_a,
                                const compare::Values& gradient_b);
};

}  // namespace traindiff::commands::parity
