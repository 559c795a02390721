#include "formats/support/protobuf.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "formats/support/cursor.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

[[noreturn]] void throw_wrong_type(uint64_t id) {
  throw Error(fmt::format("it is corrupt: protocol buffer field {} has the wrong type", id));
}

}  // namespace

int64_t ProtoField::integer() const {
  if (content) throw_wrong_type(id);
  return static_cast<int64_t>(number);
}

const SourcePtr& ProtoField::bytes() const {
  if (!content) throw_wrong_type(id);
  return content;
}

std::string ProtoField::text() const {
  check_header_size(bytes()->size());
  return read_start(*content, content->size());
}

void for_each_field(const SourcePtr& message, const std::function<void(const ProtoField&)>& visit) {
  for (Cursor cursor(message); cursor.left() > 0;) {
    const uint64_t tag = cursor.varint();
    ProtoField field{tag >> 3U};
    if (field.id == 0) throw_wrong_type(0);
    switch (tag & 7U) {
      case kVarint:
        field.number = cursor.varint();
        break;
      case kFixed64:
        field.number = cursor.number<uint64_t>();
        break;
      case kFixed32:
        field.number = cursor.number<uint32_t>();
        break;
      case kDelimited:
        field.content = cursor.take(cursor.varint());
        break;
      default:
        throw_wrong_type(field.id);
    }
    visit(field);
  }
}

void for_each_varint(const ProtoField& field, const std::function<void(uint64_t)>& visit) {
  if (!field.content) return visit(field.number);
  for (Cursor cursor(field.content); cursor.left() > 0;) visit(cursor.varint());
}

}  // namespace traindiff::formats
