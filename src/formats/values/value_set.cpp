#include "formats/values/value_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/files.hpp"
#include "base/secret_text.hpp"
#include "base/text.hpp"
#include "formats/values/stamps.hpp"

namespace traindiff::formats {
namespace {

// Past either limit nothing is dropped: values share one name, or are compared by digest alone.
constexpr size_t kMostFields = 4000;
constexpr size_t kMostNumbers = 200'000;
constexpr size_t kLongestShown = 124;
constexpr const char* kOthers = "(other values)";

void chain(Digest& digest, std::string_view place, std::string_view text) {
  const Digest more = digest_of_text(text);
  const uint64_t where = place.empty() ? 0 : digest_of_text(place).low;
  digest = digest_of_chunk_hashes(std::array{digest.high, digest.low, more.high, more.low, where});
}

std::string_view unquoted(std::string_view text) {
  const bool is_quoted = text.size() > 1 && text.front() == text.back() &&
                         (text.front() == '\'' || text.front() == '"');
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

bool has_id(std::string_view text) {
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of("-_ /.", start), text.size());
    if (looks_like_id(text.substr(start, end - start))) return true;
    start = end + 1;
  }
  return false;
}

// Its last name and that name's folder, which stay when a project moves.
std::string_view end_of_path(std::string_view path) {
  const size_t last = path.rfind('/');
  const bool is_short = last == std::string_view::npos || last == 0;
  return is_short ? path : path.substr(path.rfind('/', last - 1) + 1);
}

bool is_of_clock(Meaning meaning) {
  return meaning == Meaning::kDuration || meaning == Meaning::kLoad || meaning == Meaning::kRunId;
}

}  // namespace

std::optional<double> number_in(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

ValueSet::ValueSet(const std::string& file, const SavingRun& run)
    : role_(role_of_file(file)), of_file_(meaning_of(fs::path(file).stem().string())), run_(run) {}

// A name says what its value is; failing that, the name of what holds it does.
void ValueSet::classify(Field& field) const {
  Meaning around = of_file_;
  std::string leaf;
  bool is_among_results = false;
  field.is_setting = role_ == FileRole::kSettings;
  for (const std::string& part : split(field.name, '.')) {
    if (part.find_first_not_of("*0123456789") == std::string::npos) {
      field.is_series = true;
      continue;
    }
    if (is_of_clock(field.meaning)) around = field.meaning;
    field.is_setting |= field.meaning == Meaning::kSettings;
    field.is_secret |= surely_names_secret(part);
    is_among_results |= field.meaning == Meaning::kResult;
    field.meaning = part.starts_with('(') ? Meaning::kUnknown : meaning_of(leaf = part);
  }
  field.is_setting |= field.meaning == Meaning::kSettings;
  field.is_secret |= has_secret_name(leaf);
  field.is_choice = field.meaning == Meaning::kPath && names_choice(leaf);
  // Of a run, an experiment can tell XGBoost's "eta", or a feature called "duration", from a time.
  if (run_.started > 0 && is_everyday_time(leaf) && !is_of_clock(around) &&
      (role_ != FileRole::kRecord || is_among_results || field.is_setting || leaf == "eta"))
    field.meaning = Meaning::kMaybeTime;
  // Gymnasium's and stable-baselines3's monitors call the seconds since their start "t".
  if (run_.started == 0 && leaf == "t" && field.name.starts_with("ep_info_buffer."))
    field.meaning = Meaning::kDuration;
  if (field.meaning == Meaning::kUnknown && is_of_clock(around)) field.meaning = around;
  // The first says how a file was written, and the second must not even be hashed into a baseline.
  if (field.name == "__metadata__.format" || (field.is_secret && surely_names_secret(leaf)))
    field.meaning = Meaning::kRunId;
}

ValueSet::Field& ValueSet::field(const std::string& name) {
  const auto [number, is_new] = numbers_.try_emplace(name, fields_.size());
  if (!is_new) return fields_[number->second];
  const std::string plain = without_stamps(name, run_);
  Field made{scrubbed(plain, TextKind::kOutput)};
  made.has_hidden_name = made.name != plain;
  classify(made);
  if (fields_.size() >= kMostFields)
    made =
        is_of_clock(made.meaning) ? Field{"(other bookkeeping)", Meaning::kRunId} : Field{kOthers};
  size_t& position = number->second;
  if (made.name != name) position = numbers_.try_emplace(made.name, fields_.size()).first->second;
  if (position == fields_.size()) fields_.push_back(std::move(made));
  return fields_[position];
}

void ValueSet::add(const std::string& name, std::string_view text, std::string_view place) {
  Field& found = field(name);
  const bool is_shared = found.name == kOthers || found.has_hidden_name;
  add_to(found, text, is_shared ? name + std::string(place) : place);
}

void ValueSet::add_as(Meaning meaning, const std::string& name, std::string_view text) {
  Field& found = field(name);
  if (found.name != kOthers) found.meaning = meaning;
  add_to(found, text, {});
}

void ValueSet::add_to(Field& field, std::string_view text, std::string_view place) {
  if (field.count++ == 0) field.first = text.substr(0, 8 * kLongestShown);
  constexpr size_t kLongestName = 40;
  field.is_secret |=
      std::exchange(follows_secret_name_,
                    text.size() <= kLongestName && field.count == 1 && surely_names_secret(text));
  chain(field.exact, place, text);
  if (field.is_choice) text = end_of_path(text);
  // With no run to go by, the dates in a list may as well be data.
  const bool keeps_stamps = run_.started == 0 && field.is_series && !is_of_clock(field.meaning) &&
                            field.meaning != Meaning::kPath;
  const std::string essence = keeps_stamps || (run_.started == 0 && find_uuid(text))
                                  ? std::string(text)
                                  : without_stamps(text, run_);
  field.has_uuid = field.has_uuid || find_uuid(essence);
  chain(field.essence, place, essence);
  const std::optional<double> number = number_in(essence);
  if (!number) {
    field.all_ids = field.all_ids && has_id(unquoted(text));
    return;
  }
  field.all_ids = false;
  field.least = std::min(field.least, *number);
  field.most = std::max(field.most, *number);
  if (field.numbers.size() < kMostNumbers) field.numbers.push_back(*number);
}

// No part of a run takes longer than the run.
Standing ValueSet::standing_as_time(const Field& field) const {
  if (field.least < 0) return Standing::kDoubtful;
  if (field.meaning == Meaning::kLoad || run_.started == 0) return Standing::kBookkeeping;
  const std::vector<std::string> words = words_of(field.name);
  const auto has = [&](const char* unit) {
    return std::count(words.begin(), words.end(), unit) > 0;
  };
  const double per_second = has("ns") || has("nsecs")    ? 1e9
                            : has("us")                  ? 1e6
                            : has("ms") || has("millis") ? 1e3
                                                         : 1;
  return field.most <= (run_.ended - run_.started + 1) * per_second ? Standing::kBookkeeping
                                                                    : Standing::kDoubtful;
}

Standing ValueSet::standing_of(const Field& field) const {
  const bool may_be_id =
      field.has_uuid && role_ != FileRole::kResult && field.meaning != Meaning::kResult;
  const Standing plain = may_be_id          ? Standing::kDoubtful
                         : field.is_setting ? Standing::kSetting
                                            : Standing::kResult;
  const bool is_single = field.count == 1 && !field.is_series;
  if (role_ == FileRole::kLog || is_known_key(unquoted(field.first))) return Standing::kBookkeeping;
  const bool is_column_of_results = role_ == FileRole::kResult && !is_single;
  switch (field.meaning) {
    case Meaning::kRunId:
      return Standing::kBookkeeping;
    case Meaning::kDuration:
    case Meaning::kLoad:
      return is_column_of_results ? plain : standing_as_time(field);
    case Meaning::kMaybeTime:
      return is_column_of_results ? plain : Standing::kDoubtful;
    case Meaning::kLabel:
      return is_single && field.all_ids ? Standing::kBookkeeping : plain;
    case Meaning::kPath: {
      // Which files a run chose is a result, and so is an "output" that is a word.
      if (field.is_choice && is_single && run_.started > 0) return Standing::kSetting;
      const bool is_path = field.first.find_first_of("/.") != std::string::npos &&
                           field.first.find(' ') == std::string::npos;
      const bool says_so = field.name.ends_with("dir") || field.name.ends_with("path");
      return is_single && field.numbers.empty() && (is_path || says_so) ? Standing::kBookkeeping
                                                                        : plain;
    }
    default:
      return plain;
  }
}

std::vector<PlainValue> ValueSet::finish() && {
  std::vector<PlainValue> values;
  values.reserve(fields_.size());
  for (Field& field : fields_) {
    PlainValue value{field.name, "", standing_of(field), field.essence, field.exact};
    const bool is_number = field.numbers.size() == field.count;
    const bool is_unset =
        unquoted(field.first).empty() || field.first == "None" || field.first == "null";
    const bool is_hidden =
        field.is_secret && !is_unset && (!is_number || field.meaning == Meaning::kRunId);
    value.text = field.count > 1 ? fmt::format("{} (digest {})", counted(field.count, "value"),
                                               field.essence.hex().substr(0, 6))
                 : is_hidden     ? kRedacted
                             : shortened(scrubbed(field.first, TextKind::kOutput), kLongestShown);
    if (is_hidden && value.standing == Standing::kBookkeeping)
      value = {field.name, kRedacted, value.standing};
    if (is_number && !is_hidden) value.numbers = std::move(field.numbers);
    values.push_back(std::move(value));
  }
  return values;
}

}  // namespace traindiff::formats
