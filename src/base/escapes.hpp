#pragma once

#include <string>
#include <string_view>

// Users' text, made safe for the formats that reports are written in.
namespace traindiff {

// For the content or a quoted attribute of an HTML or XML element. Line ends are kept; other
// control characters and invalid bytes are shown as escapes.
std::string markup_text(std::string_view text);

// A JSON string with its quotes, which is also safe inside a <script> element. Invalid bytes are
// shown as escapes.
std::string json_string(std::string_view text);

}  // namespace traindiff
