// A row's result depends on the batch that it is in. `sweep` finds it, and words it for its case.
#include "causes/definition.hpp"

namespace traindiff::causes {

Definition define_batch_dependence() {
  return {.summary = "a row's result depends on the other rows in its batch",
          .fix = "compute each row from its own values alone"};
}

}  // namespace traindiff::causes
