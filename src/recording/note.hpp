#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace traindiff {

// Something that the agent saw, such as a seed being set. Notes are evidence, never verdict.
// docs/recordings.md lists the types and their fields.
class Note {
 public:
  using Fields = std::map<std::string, std::string, std::less<>>;

  explicit Note(Fields fields) : fields_(std::move(fields)) {}
  // Nothing where `json` is not an object.
  static std::optional<Note> parse(const std::string& json);

  // "" where the field is absent; numbers and truth values as JSON spells them.
  const std::string& operator[](std::string_view field) const;
  std::optional<int64_t> integer(std::string_view field) const;
  const Fields& fields() const { return fields_; }

  // "train.py:12", or "" for a note that names no line.
  std::string site() const;

 private:
  Fields fields_;
};

}  // namespace traindiff
