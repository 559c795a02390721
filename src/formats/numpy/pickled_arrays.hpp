#pragma once

#include "formats/python/walker.hpp"
#include "formats/support/cursor.hpp"

namespace traindiff::formats {

// The Walker's interpreter for the arrays and scalars of NumPy and JAX.
bool interpret_numpy(Walker& walker, const Name& name, const Value& value);

// joblib writes an array's data after the object that describes it. If `object` is one, this reads
// the data and turns the object into what NumPy would have pickled.
void complete_joblib_array(Node& object, Cursor& cursor, Heap& heap);

}  // namespace traindiff::formats
