#include "protocol/stored_note.hpp"

#include <nlohmann/json.hpp>

#include <charconv>

namespace traindiff::inline protocol {

std::optional<StoredNote> StoredNote::parse(const std::string& json) {
  const nlohmann::json object = nlohmann::json::parse(json, nullptr, false);
  if (!object.is_object()) return std::nullopt;
  StoredNote note;
  for (const auto& [key, value] : object.items()) {
    if (value.is_null()) continue;
    (key == "type" ? note.type_ : note.fields_[key]) =
        value.is_string() ? value.get<std::string>() : value.dump();
  }
  return note;
}

std::string StoredNote::text_at(const char* key) const {
  const auto found = fields_.find(key);
  return found == fields_.end() ? "" : found->second;
}

void StoredNote::read(const char* key, int64_t& number) const {
  const std::string text = text_at(key);
  std::from_chars(text.data(), text.data() + text.size(), number);
}

void StoredNote::read(const char*, Site& site) const {
  read("file", site.file);
  read("line", site.line);
  read("site", site.number);
}

void NoteWriter::operator()(const char*, const Site& site) {
  if (site) fields_.insert({{"file", site.file}, {"line", site.line}, {"site", site.number}});
}

std::string NoteWriter::json(std::string_view type) const {
  nlohmann::json object;
  for (const auto& [key, value] : fields_)
    object[key] = std::visit([](const auto& plain) { return nlohmann::json(plain); }, value);
  object["type"] = type;
  return object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace traindiff::inline protocol
