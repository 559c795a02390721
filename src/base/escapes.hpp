#pragma once

#include <string>
#include <string_view>

// Users' text, made safe for the formats that reports are written in.
namespace traindiff::inline base {

// For the content or a quoted attribute of an HTML or XML element. Line ends are kept; other
// control characters and invalid bytes are shown as escapes.
std::string markup_text(std::string_view text);

// For one line of Markdown, also in a table's cell. It makes no link and mentions nobody.
std::string markdown_text(std::string_view text);

// As code within a line of Markdown, or "" for no text; and as a block of code.
std::string markdown_code(std::string_view text);
std::string markdown_block(std::string_view text);

// For JSON inside a <script> element.
std::string script_text(std::string_view json);

}  // namespace traindiff::inline base
