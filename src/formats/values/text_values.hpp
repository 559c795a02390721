#pragma once

#include <string>

#include "formats/values/value_set.hpp"

namespace traindiff::formats {

// Adds all that a text file says: JSON by its keys, a table by its columns, and any other text by
// the words beside its numbers. `name` is the file's.
void add_text_values(const std::string& text, const std::string& name, ValueSet& values);

// Whether the line names the columns of a table.
bool is_table_header(std::string_view line);

}  // namespace traindiff::formats
