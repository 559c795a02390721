#include "formats/support/trailer.hpp"

#include "base/text.hpp"

namespace traindiff::formats {

bool has_another_record(Cursor& cursor, const std::function<bool(std::string_view head)>& starts,
                        const Name& name, CheckpointBuilder& builder) {
  constexpr uint64_t kHeadBytes = 64;
  constexpr std::string_view kBlanks = " \t\r\n";
  while (cursor.left() > 0 && kBlanks.find(cursor.peek(1)) != std::string_view::npos)
    cursor.skip(1);
  if (cursor.left() == 0) return false;
  if (starts(cursor.peek(kHeadBytes))) return true;
  builder.add_unreadable(
      name.child("(rest of the file)"),
      "the saved data is followed by " + counted(cursor.left(), "byte") + " in no known format");
  return false;
}

}  // namespace traindiff::formats
