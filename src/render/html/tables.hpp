#pragma once

#include <string>
#include <string_view>

#include "result/report.hpp"

namespace traindiff::render::html {

// A titled part of the page, or "" if it has no content.
std::string section(std::string_view id, std::string_view title, const std::string& content);

// A section that the reader can sort and filter, or "" if the table has no rows.
std::string table_section(const ResultTable& table);

// The report's own lists, as tables.
ResultTable tensor_table(const Report& report);
ResultTable experiment_table(const Report& report);
ResultTable scalar_table(const Report& report);

}  // namespace traindiff::render::html
