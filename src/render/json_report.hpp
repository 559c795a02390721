#pragma once

#include <string>

#include "result/report.hpp"

namespace traindiff::render {

// Schema 1, described in docs/reference/reports.md. Fields may be added, never renamed or removed.
std::string render_json(const Report& report);

}  // namespace traindiff::render
