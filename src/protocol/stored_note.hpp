#pragma once

#include <optional>
#include <string>
#include <type_traits>
#include <variant>

#include "base/text.hpp"
#include "protocol/notes.hpp"

namespace traindiff::inline protocol {

// A note of any type, as a log holds it.
class StoredNote {
 public:
  // Nothing where `json` is not an object.
  static std::optional<StoredNote> parse(const std::string& json);

  // Nothing if it is of another type, or has a choice that a later release added.
  template <typename Note>
  std::optional<Note> as() const {
    if (type_ != Note::kName) return std::nullopt;
    Note note;
    bool is_known = true;
    Note::fields(note, [&]<typename Field>(const char* key, Field& field) {
      if constexpr (Spelled<Field>) {
        const std::optional<Field> choice = spelled<Field>(text_at(key));
        is_known = is_known && choice;
        field = choice.value_or(Field());
      } else {
        read(key, field);
      }
    });
    return is_known ? std::optional(std::move(note)) : std::nullopt;
  }

 private:
  std::string text_at(const char* key) const;
  void read(const char* key, std::string& text) const { text = text_at(key); }
  void read(const char* key, bool& truth) const { truth = text_at(key) == "true"; }
  void read(const char* key, int64_t& number) const;
  void read(const char*, Site& site) const;
  void read(const char*, Entries& entries) const { entries = fields_; }

  template <char Separator>
  void read(const char* key, Joined<Separator>& texts) const {
    texts = {split(text_at(key), Separator)};
  }

  template <typename T>
  void read(const char* key, std::optional<T>& value) const {
    if (fields_.contains(key)) read(key, value.emplace());
  }

  std::string type_;
  Entries fields_;  // numbers and truth values as JSON spells them
};

// Gathers the fields of a note.
class NoteWriter {
 public:
  void operator()(const char* key, const std::string& text) { fields_[key] = text; }
  void operator()(const char* key, int64_t number) { fields_[key] = number; }
  void operator()(const char* key, bool truth) { fields_[key] = truth; }
  void operator()(const char*, const Entries& entries) {
    fields_.insert(entries.begin(), entries.end());
  }
  void operator()(const char*, const Site& site);
  void operator()(const char* key, Spelled auto choice) {
    fields_[key] = std::string(spelling(choice));
  }

  template <char Separator>
  void operator()(const char* key, const Joined<Separator>& texts) {
    fields_[key] = joined(texts, std::string(1, Separator));
  }

  template <typename T>
  void operator()(const char* key, const std::optional<T>& value) {
    if (value) (*this)(key, *value);
  }

  std::string json(std::string_view type) const;

 private:
  std::map<std::string, std::variant<std::string, int64_t, bool>> fields_;
};

template <typename Note>
std::string json_of(const Note& note) {
  NoteWriter writer;
  Note::fields(note, writer);
  return writer.json(Note::kName);
}

}  // namespace traindiff::inline protocol
