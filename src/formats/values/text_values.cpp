#include "formats/values/text_values.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "formats/embedded.hpp"
#include "formats/support/json.hpp"
#include "formats/values/stamps.hpp"

namespace traindiff::formats {
namespace {

using formats::Json;
using Lines = std::vector<std::string>;

constexpr size_t kNone = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

std::string child(const std::string& name, std::string_view part) {
  return name.empty() ? std::string(part) : name + "." + std::string(part);
}

// As stable-baselines3 keeps objects. Their times could not otherwise be told from their results.
bool add_pickle_in_base64(const std::string& text, const std::string& name,
                          const std::string& place, ValueSet& values) {
  if (!text.starts_with("gA") || text.size() % 4 != 0) return false;
  std::string bytes(text.size() / 4 * 3, '\0');
  if (EVP_DecodeBlock(reinterpret_cast<uint8_t*>(bytes.data()),
                      reinterpret_cast<const uint8_t*>(text.data()),
                      static_cast<int>(text.size())) < 0)
    return false;
  bytes.resize(bytes.size() - (text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0));
  const std::optional<Checkpoint> pickle =
      read_embedded({memory_source(std::move(bytes)), name, Nesting().within_value()});
  if (!pickle || !pickle->unreadable.empty() || pickle->scalars.empty()) return false;
  for (const Scalar& scalar : pickle->scalars)
    values.add(child(name, without_positions(scalar.name)), scalar.text, place + scalar.name);
  for (const auto* tensors : {&pickle->tensors, &pickle->attributes}) {
    for (const Tensor& tensor : *tensors)
      values.add_as(Meaning::kResult, child(name, tensor.name), digest_of(tensor).hex());
  }
  return true;
}

void add_json(const Json& json, const std::string& name, const std::string& place,
              ValueSet& values) {
  using enum Json::Type;
  for (size_t i = 0; i < json.children.size(); ++i) {
    const Json& item = json.children[i];
    const bool is_listed = json.type == kArray;
    add_json(item, child(name, is_listed ? "*" : item.key),
             is_listed ? place + std::to_string(i) + "," : place, values);
  }
  if (!json.children.empty()) return;
  if (json.type == kString && add_pickle_in_base64(json.text, name, place, values)) return;
  values.add(name.empty() ? "(value)" : name,
             json.type == kString    ? "'" + json.text + "'"
             : json.type == kInteger ? std::to_string(json.number)
             : json.type == kReal    ? json.text
             : json.type == kBool    ? (json.is_true() ? "true" : "false")
             : json.type == kArray   ? "[]"
             : json.type == kObject  ? "{}"
                                     : "null",
             place);
}

std::optional<Json> json_in(std::string_view text) {
  text = trimmed(text);
  if (!text.starts_with('{') && !text.starts_with('[')) return std::nullopt;
  try {
    return formats::parse_json(*memory_source(std::string(text)));
  } catch (const Error&) {
    return std::nullopt;  // Python's NaN is no JSON; such a file is read as any other text.
  }
}

Lines cells_of(std::string_view line, char separator) {
  Lines cells(1);
  bool is_quoted = false;
  for (const char letter : line) {
    is_quoted = is_quoted != (letter == '"');
    if (letter == separator && !is_quoted) {
      cells.emplace_back();
    } else if (letter != '\r') {
      cells.back() += letter;
    }
  }
  return cells;
}

char separator_of(std::string_view line) {
  for (const char separator : {'\t', ',', ';'}) {
    if (line.find(separator) != kNone) return separator;
  }
  return ',';
}

void add_table(const Lines& lines, ValueSet& values) {
  const char separator = separator_of(lines.front());
  const bool has_header = is_table_header(lines.front());
  Lines names = has_header ? cells_of(lines.front(), separator) : Lines();
  for (std::string& name : names) {
    std::replace(name.begin(), name.end(), '.', '_');
    name = std::string(trimmed(name)) + ".*";
  }
  for (size_t row = has_header ? 1 : 0; row < lines.size(); ++row) {
    const Lines cells = cells_of(lines[row], separator);
    while (names.size() < cells.size())
      names.push_back("(column " + std::to_string(names.size() + 1) + ").*");
    const std::string place = std::to_string(row);
    for (size_t i = 0; i < cells.size(); ++i) values.add(names[i], cells[i], place);
  }
  if (has_header && lines.size() == 1) values.add("(text)", lines.front());
}

// Lines of prose, of settings as in YAML, or of bare numbers.
class Prose {
 public:
  explicit Prose(ValueSet& values) : values_(values) {}

  void add(std::string_view line) {
    place_ = std::to_string(++lines_);
    if (const std::optional<Json> json = json_in(line))
      return add_json(*json, "*", place_, values_);
    const std::string plain = without_stamps(line, values_.run());
    if (plain != line) values_.add_as(Meaning::kRunId, "(time stamps)", std::exchange(line, plain));
    const size_t indent = line.find_first_not_of(" \t-");
    if (indent == kNone) return values_.add("(text)", line, place_);
    while (!parents_.empty() && parents_.back().first >= indent) parents_.pop_back();
    if (!add_setting(line, indent)) add_numbers(line);
  }

 private:
  std::string name_for(std::string_view key) const {
    std::string part(trimmed(key));
    std::replace(part.begin(), part.end(), '.', '_');
    std::erase(part, '"');
    return child(parents_.empty() ? "" : parents_.back().second, part);
  }

  // "key: value" or "key = value", with one value.
  bool add_setting(std::string_view line, size_t indent) {
    constexpr size_t kLongestKey = 60;
    const size_t sign = line.find_first_of(":=");
    if (sign == kNone || sign <= indent || sign - indent > kLongestKey || is_digit(line[indent]))
      return false;
    const std::string_view key = line.substr(indent, sign - indent);
    std::string_view value = trimmed(line.substr(sign + 1));
    if (value.ends_with(',')) value.remove_suffix(1);
    const bool is_one = value.find_first_of(" \t,") == kNone;
    const bool is_quantity = !value.empty() && is_digit(value[0]) && !number_in(value) &&
                             value.find_first_of(":-_") == kNone;
    const Meaning meaning = meaning_of(key);
    const bool is_about_run = meaning == Meaning::kRunId || meaning == Meaning::kSettings;
    if (std::any_of(key.begin(), key.end(), is_digit) && key.find(' ') != kNone) return false;
    if ((!is_one || is_quantity) && !(is_about_run && value.find_first_of(":=") == kNone))
      return false;
    const std::string name = name_for(key);
    if (value.empty() || value == "{" || value == "[") parents_.emplace_back(indent, name);
    values_.add(name, value, place_);
    return true;
  }

  static size_t end_of_number(std::string_view line, size_t start) {
    const size_t end = std::min(line.find_first_not_of("0123456789.", start), line.size());
    const size_t digit = end + 1 + (line.substr(end).find_first_of("+-") == 1 ? 1 : 0);
    const bool has_exponent =
        digit < line.size() && (line[end] == 'e' || line[end] == 'E') && is_digit(line[digit]);
    return has_exponent ? std::min(line.find_first_not_of("0123456789", digit), line.size())
                        : end - (line[end - 1] == '.' ? 1 : 0);
  }

  static std::string_view unit_at(std::string_view line, size_t start) {
    if (start < line.size() && line[start] == ' ') ++start;
    size_t end = start;
    while (end < line.size() && (is_in_word(line[end]) || line[end] == '/')) ++end;
    // In "1.5 s = 2", the word names the next number.
    const bool is_label = trimmed(line.substr(end)).find_first_of(":=") == 0;
    return is_label ? "" : line.substr(start, end - start);
  }

  // The last words before a number, back to any punctuation.
  static std::string_view label_in(std::string_view text) {
    text = text.substr(0, text.find_last_not_of(" \t:=\"'[(") + 1);
    size_t start = text.size();
    for (int spaces = 0; start > 0; --start) {
      const char letter = text[start - 1];
      if (letter == ' ' ? ++spaces == 2 : !is_in_word(letter) && letter != '/') break;
    }
    return trimmed(text.substr(start));
  }

  // Numbers go to the words before them, and the rest of the line stays text.
  void add_numbers(std::string_view line) {
    std::string rest;
    std::string name;
    size_t column = 0;
    size_t copied = 0;
    for (size_t start = 0; start < line.size();) {
      const size_t first = line[start] == '-' ? start + 1 : start;
      const char before = start > 0 ? line[start - 1] : ' ';
      const bool follows_number = start > 1 && is_digit(line[start - 2]) && before != ',' &&
                                  before != ' ' && before != '\t';
      if (first >= line.size() || !is_digit(line[first]) || is_in_word(before) || follows_number ||
          before == '/' || before == '.' || before == '-') {
        ++start;
        continue;
      }
      const size_t end = end_of_number(line, first);
      const std::string_view number = line.substr(start, end - start);
      const std::string_view unit = unit_at(line, end);
      const bool is_load = is_unit_of_load(unit);
      // A date, a time or an id stays whole.
      const bool goes_on =
          end < line.size() && !is_load &&
          (is_in_word(line[end]) || std::string_view(":-/").find(line[end]) != kNone);
      if (!goes_on && number_in(number)) {
        const std::string_view between = line.substr(copied, start - copied);
        if (const std::string_view label = label_in(between); !label.empty())
          name = name_for(label);
        if (is_load) {
          values_.add_as(Meaning::kLoad, "(" + std::string(unit) + ")", number);
        } else {
          constexpr size_t kMostColumns = 16;
          column = std::min(column + 1, kMostColumns);
          values_.add(name.empty() ? name_for("(number " + std::to_string(column) + ")") : name,
                      number, place_);
        }
        // Columns that are padded to a width move with their numbers' lengths.
        rest.append(trimmed(between)).append(" # ");
        copied = end;
      }
      start = end;
    }
    values_.add("(text)", rest.append(line.substr(copied)), place_);
  }

  ValueSet& values_;
  std::vector<std::pair<size_t, std::string>> parents_;  // each with its indentation
  size_t lines_ = 0;
  std::string place_;
};

}  // namespace

bool is_table_header(std::string_view line) {
  const Lines cells = cells_of(line, separator_of(line));
  return std::none_of(cells.begin(), cells.end(), [](const std::string& cell) {
    const std::string_view text = trimmed(cell);
    return number_in(text) || (!text.empty() && is_digit(text[0]));
  });
}

void add_text_values(const std::string& text, const std::string& name, ValueSet& values) {
  const std::string extension = lower_case(fs::path(name).extension());
  if (const std::optional<Json> json = extension == ".jsonl" ? std::nullopt : json_in(text))
    return add_json(*json, "", "", values);
  const Lines lines = split(text, '\n');
  if (!lines.empty() && (extension == ".csv" || extension == ".tsv"))
    return add_table(lines, values);
  Prose prose(values);
  for (const std::string& line : lines) prose.add(line);
}

}  // namespace traindiff::formats
