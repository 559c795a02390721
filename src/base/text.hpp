#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace traindiff::inline base {

// `text` as valid UTF-8 that cannot control a terminal: control characters, bidirectional
// overrides and invalid bytes are shown as escapes.
std::string printable(std::string_view text);

void append_utf8(std::string& text, uint32_t code);

// The number of code points, as an estimate of the columns that `text` takes.
size_t display_width(std::string_view text);

// `text` with its middle replaced by "..." if it is wider than `width`.
std::string shortened(std::string_view text, size_t width);

// Two texts, each shortened to `width` in such a way that they still differ.
std::pair<std::string, std::string> shortened_apart(std::string_view a, std::string_view b,
                                                    size_t width);

// `text` in lines of at most `width`, broken at spaces. A longer word has a line of its own.
std::vector<std::string> wrapped(std::string_view text, size_t width);

// 1234567 as "1,234,567".
std::string grouped(uint64_t number);

// "1 step", "2 steps". Give `plural` where it is not the noun with an "s".
std::string counted(uint64_t number, std::string_view noun, std::string_view plural = {});

// "a, b, c and 4 more".
std::string listed(const std::vector<std::string>& items, size_t most = 3);

// "rank 2", "ranks 0, 1 and 3", "ranks 0-61, 63 and 70-511".
std::string ranks_phrase(std::vector<int> ranks);

// Two significant digits, as in "2.4e-07" or "0.31".
std::string brief_number(double value);

void add_once(std::vector<std::string>& texts, const std::string& text);

// At each place, the first replacement that fits is made.
using Replacements = std::initializer_list<std::pair<std::string_view, std::string_view>>;
std::string replaced(std::string_view text, Replacements replacements);

std::string joined(const std::vector<std::string>& items, std::string_view separator);
std::vector<std::string> split(std::string_view text, char separator);
std::string_view trimmed(std::string_view text);
std::string lower_case(std::string text);  // ASCII letters only

// One word for a POSIX shell, quoted only where it needs to be.
std::string shell_quoted(std::string_view word);
std::string shell_command(const std::vector<std::string>& words);

// A text file as editors save it (byte-order mark, UTF-16, CRLF), as UTF-8 with "\n" line ends.
std::string normalised_text(std::string_view bytes);

// Without the invisible characters that come with text pasted from web pages and word processors.
std::string with_plain_spaces(std::string_view text);

// The candidate that `word` is most likely a typo of, or "" if none is near.
std::string nearest_word(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace traindiff::inline base
