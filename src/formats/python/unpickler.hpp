#pragma once

#include <functional>
#include <vector>

#include "formats/python/object.hpp"
#include "formats/support/cursor.hpp"

namespace traindiff::formats {

struct Pickle {
  Value root;
  std::vector<const Node*> persistent_ids;
};

// Called once an object has its state, for writers that put its data right there in the stream.
using AfterBuild = std::function<void(Node& object)>;

// Reads one pickle of protocol 0 to 5, and leaves the cursor after it. Long strings and bytes stay
// in the file.
Pickle unpickle(Cursor& cursor, Heap& heap, const AfterBuild& after_build = {});

}  // namespace traindiff::formats
