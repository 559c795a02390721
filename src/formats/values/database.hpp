#pragma once

#include <string>
#include <string_view>

#include "formats/values/value_set.hpp"

namespace traindiff::formats {

bool looks_like_database(std::string_view head);

// Adds each column of an SQLite file's tables, as "table.*.column". Throws an Error if it is
// damaged.
void add_database_values(std::string bytes, ValueSet& values);

}  // namespace traindiff::formats
