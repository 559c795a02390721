#pragma once

#include "formats/support/builder.hpp"

// Sparse tensors as their dense values. The stored entries are held in memory; the zeros are not.
namespace traindiff::formats {

// Entries with equal coordinates are added.
Array dense_from_coordinates(const Array& indices, const Array& values, const Shape& shape);

// CSR, CSC, BSR or BSC, with any batch axes before the two sparse ones and dense axes after.
struct CompressedParts {
  Array starts;
  Array indices;
  Array values;
  bool blocked = false;
  bool by_column = false;
};

Array dense_from_compressed(const CompressedParts& parts, const Shape& shape);

}  // namespace traindiff::formats
