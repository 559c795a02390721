#pragma once

#include <string>

#include "result/history.hpp"

namespace traindiff::render::html {

// The JSON that page.js draws.
std::string history_json(const History& history);

}  // namespace traindiff::render::html
