#include "recording/note.hpp"

#include <charconv>
#include <nlohmann/json.hpp>

namespace traindiff {

std::optional<Note> Note::parse(const std::string& json) {
  const nlohmann::json object = nlohmann::json::parse(json, nullptr, false);
  if (!object.is_object()) return std::nullopt;
  Fields fields;
  for (const auto& [name, value] : object.items()) {
    if (!value.is_null())
      fields[name] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return Note(std::move(fields));
}

const std::string& Note::operator[](std::string_view field) const {
  static const std::string kAbsent;
  const auto found = fields_.find(field);
  return found == fields_.end() ? kAbsent : found->second;
}

std::optional<int64_t> Note::integer(std::string_view field) const {
  const std::string& text = (*this)[field];
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string Note::site() const {
  const std::string& file = (*this)["file"];
  return file.empty() ? "" : file + ":" + (*this)["line"];
}

}  // namespace traindiff
