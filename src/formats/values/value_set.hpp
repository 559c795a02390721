#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/values/plain_value.hpp"
#include "formats/values/vocabulary.hpp"

namespace traindiff::formats {

// Gathers the plain values of one file by their names, and judges each name.
class ValueSet {
 public:
  ValueSet(const std::string& file, const SavingRun& run);

  // `name` is dotted, with "*" for a position in a list. `place` tells its occurrences apart.
  void add(const std::string& name, std::string_view text, std::string_view place = {});

  // The same for a value whose meaning the caller knows better than its name says.
  void add_as(Meaning meaning, const std::string& name, std::string_view text);

  const SavingRun& run() const { return run_; }

  std::vector<PlainValue> finish() &&;

 private:
  struct Field {
    std::string name;
    Meaning meaning = Meaning::kUnknown;
    bool is_setting = false;
    bool is_secret = false;
    bool is_series = false;
    bool is_choice = false;
    bool has_hidden_name = false;
    bool has_uuid = false;  // that the run did not make up
    uint64_t count = 0;
    bool all_ids = true;
    std::string first;
    Digest exact;
    Digest essence;
    std::vector<double> numbers;
    double least = 0;
    double most = 0;
  };

  Field& field(const std::string& name);
  void classify(Field& field) const;
  void add_to(Field& field, std::string_view text, std::string_view place);
  Standing standing_of(const Field& field) const;
  Standing standing_as_time(const Field& field) const;

  FileRole role_;
  Meaning of_file_;
  const SavingRun& run_;
  bool follows_secret_name_ = false;  // as in a table of names and values
  std::vector<Field> fields_;
  std::unordered_map<std::string, size_t> numbers_;
};

// The number, if `text` is one and nothing else.
std::optional<double> number_in(std::string_view text);

}  // namespace traindiff::formats
