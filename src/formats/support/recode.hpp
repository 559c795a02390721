#pragma once

#include "tensor/dtype.hpp"
#include "tensor/source.hpp"

// Brings stored elements into the form that digests and comparisons use.
namespace traindiff::formats {

// Reverses the bytes of each number; the parts of a complex element keep their places.
SourcePtr from_big_endian(SourcePtr stored, DType dtype);

// `count` elements of `bits` bits, packed from the low end of each byte, one to a byte.
SourcePtr unpacked(const SourcePtr& packed, int bits, uint64_t count);

// The bytes that `count` elements take where types of under 8 bits are packed.
uint64_t packed_size(DType dtype, uint64_t count);

// Zeroes the bits of each element that are no part of its value, and may hold anything.
SourcePtr without_padding(SourcePtr stored, DType dtype);

}  // namespace traindiff::formats
