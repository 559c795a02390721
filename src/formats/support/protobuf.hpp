#pragma once

#include <functional>
#include <string>

#include "tensor/source.hpp"

// The wire format of protocol buffers. The libraries for it want a whole message in memory, and an
// ONNX message holds its weights.
namespace traindiff::formats {

struct ProtoField {
  uint64_t id = 0;
  uint64_t number = 0;  // a varint, or the bits of a fixed-width value
  SourcePtr content;    // a string, a message or packed numbers; null for a number

  int64_t integer() const;
  const SourcePtr& bytes() const;
  std::string text() const;
};

void for_each_field(const SourcePtr& message, const std::function<void(const ProtoField&)>& visit);

// The integers of one occurrence of a repeated field, packed or not.
void for_each_varint(const ProtoField& field, const std::function<void(uint64_t)>& visit);

}  // namespace traindiff::formats
