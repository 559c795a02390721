#include "recording/tapes.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include "base/error.hpp"
#include "recording/layout.hpp"

namespace traindiff::inline recording {
namespace {

bool is_digits(std::string_view text, const char* others = "") {
  return text.find_first_not_of(std::string("0123456789") + others) == std::string_view::npos;
}

// Whether the agent could use the row: a key, an actor, a position, and a value of its kind.
bool is_sound(const std::string& row, note::Chance::Source source) {
  using Source = note::Chance::Source;
  const size_t actor = row.find(' ');
  const size_t position = row.find(' ', actor + 1);
  const size_t value = position == std::string::npos ? position : row.find(' ', position + 1);
  if (value == std::string::npos || value == position + 1 ||
      !is_digits(row.substr(position + 1, value - position - 1)))
    return false;
  if (source == Source::kGenerator || source == Source::kHashes) return value + 1 < row.size();
  const bool is_list = source == Source::kListing || source == Source::kResults;
  return is_digits(row.substr(value + 1), is_list ? " " : "") &&
         (is_list || value + 1 < row.size());
}

}  // namespace

Tapes::Tapes(const Recording& run) {
  std::map<int64_t, note::Chance::Source> sources;
  for (const auto& line : run.notes<note::Chance>()) {
    if (sources.emplace(line.key, line.source).second) lines_.push_back(line);
  }
  for (const Launcher& launcher : run.launchers()) {
    std::error_code ignored;
    for (const auto& file : fs::directory_iterator(layout::tapes(launcher.folder), ignored)) {
      std::vector<std::string> rows = split(read_file(file.path()), '\n');
      if (!rows.empty()) rows.pop_back();
      for (std::string& row : rows) {
        row.erase(0, row.rfind('\0') + 1);  // The file grows by stretches of zeros.
        int64_t key = 0;
        const bool has_key =
            std::from_chars(row.data(), row.data() + row.size(), key).ec == std::errc();
        if (has_key && !sources.contains(key)) continue;  // Its process was killed as it began.
        if (!has_key || !is_sound(row, sources.at(key)))
          throw Error(file.path().string() + " is damaged; copy the recording again");
        rows_[key].push_back(std::move(row));
      }
    }
  }
  for (auto& [key, rows] : rows_) std::sort(rows.begin(), rows.end());
  std::erase_if(lines_, [&](const note::Chance& line) { return !rows_.contains(line.key); });
}

std::vector<note::Chance> Tapes::differing_from(const Tapes& other) const {
  std::vector<note::Chance> differing;
  std::set<int64_t> seen;
  for (const Tapes* tapes : {this, &other}) {
    for (const note::Chance& line : tapes->lines_) {
      if (seen.insert(line.key).second && values_of(line) != other.values_of(line))
        differing.push_back(line);
    }
  }
  return differing;
}

std::vector<std::string_view> Tapes::values_of(const note::Chance& line) const {
  if (!rows_.contains(line.key)) return {};
  std::vector<std::string_view> values(rows_.at(line.key).begin(), rows_.at(line.key).end());
  if (line.source != note::Chance::Source::kHashes) return values;
  // All before the salt only says which process had it, and when that began.
  for (std::string_view& row : values) row.remove_prefix(row.rfind(' ') + 1);
  std::sort(values.begin(), values.end());
  return values;
}

size_t Tapes::count_of(int64_t key) const { return rows_.contains(key) ? rows_.at(key).size() : 0; }

std::string Tapes::text_of(int64_t key) const {
  return rows_.contains(key) ? joined(rows_.at(key), "\n") + "\n" : "";
}

}  // namespace traindiff::inline recording
