#pragma once

#include <optional>

// What the recorder asks of glibc's malloc. A user's own settings for it are left alone.
namespace traindiff::recorder {

// No byte turns it off.
void fill_new_memory(std::optional<int> byte);

// The recorder's allocations take the place of those that happen to hold the top of the heap in a
// plain run. malloc would then give the activations' pages back, and fault them in, at every step.
void keep_heap_between_steps();

}  // namespace traindiff::recorder
