#pragma once

#include <functional>

#include "formats/support/builder.hpp"
#include "formats/support/cursor.hpp"

namespace traindiff::formats {

// For a file that several saves were written into: whether what follows `starts` like one more.
// Loaders ignore whatever else follows. So do we if it is blank, and otherwise it is an entry below
// `name` that cannot be decoded.
bool has_another_record(Cursor& cursor, const std::function<bool(std::string_view head)>& starts,
                        const Name& name, CheckpointBuilder& builder);

}  // namespace traindiff::formats
