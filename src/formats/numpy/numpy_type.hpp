#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/support/builder.hpp"

// NumPy's dtypes, as npy headers, pickles, Flax and zarr describe them.
namespace traindiff::formats {

struct NumpyField;

struct NumpyType {
  char kind = 'V';  // NumPy's letter: 'f', 'i', 'U' for text, 'O' for objects, and so on
  uint64_t size = 0;
  bool big_endian = false;
  std::optional<DType> dtype;      // for numbers
  std::vector<NumpyField> fields;  // for records
};

struct NumpyField {
  std::string name;
  uint64_t offset = 0;
  NumpyType type;
  Shape shape;
};

// From a code such as "<f4", or a name such as "bfloat16". Throws Undecodable if it is neither.
NumpyType numpy_type(std::string_view description);

struct NumpyArray {
  NumpyType type;
  Shape shape;
  bool fortran_order = false;
  SourcePtr bytes;
};

// Numbers become a tensor, records a tensor for each field, and text a scalar.
void add_numpy_array(CheckpointBuilder& builder, const Name& name, const NumpyArray& array);

// One element as a scalar's text.
std::string numpy_scalar_text(const NumpyType& type, const SourcePtr& bytes);

}  // namespace traindiff::formats
