#include "formats/values/any_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.hpp"
#include "formats/embedded.hpp"
#include "formats/file_formats.hpp"
#include "formats/packing/compressed.hpp"
#include "formats/values/binary_stamps.hpp"
#include "formats/values/database.hpp"
#include "formats/values/stamps.hpp"
#include "formats/values/text_values.hpp"

namespace traindiff::formats {
namespace {

using namespace formats;
using Values = std::vector<PlainValue>;

constexpr uint64_t kMostParsedBytes = 32U << 20U;  // a larger file is compared by its bytes
constexpr size_t kMostNamedScalars = 2000;
constexpr size_t kNone = std::string_view::npos;

bool is_any_of(const std::string& text, std::initializer_list<std::string_view> texts) {
  return std::find(texts.begin(), texts.end(), text) != texts.end();
}

// Removes each `start`, with what follows it up to `end`.
void cut_all(std::string& text, std::string_view start, std::string_view end) {
  for (size_t at = text.find(start); at != kNone; at = text.find(start, at))
    text.erase(at, std::max(text.find(end, at + start.size()), at + 1) - at);
}

// Matplotlib gives the markers and clip paths of an SVG random names, such as "m3f9a1c07d2".
void blank_svg_ids(std::string& text) {
  constexpr size_t kDigits = 10;
  for (size_t at = 1; at + kDigits + 1 < text.size(); ++at) {
    if ((text[at - 1] == '"' || text[at - 1] == '#') &&
        std::isalpha(static_cast<uint8_t>(text[at])) != 0 &&
        text.find_first_not_of("0123456789abcdef", at + 1) == at + 1 + kDigits)
      text.replace(at + 1, kDigits, kDigits, '0');
  }
}

void add_member(Values& values, const NamedFile& member, const SavingRun& run) {
  const bool is_log = role_of_file(member.name) == FileRole::kLog;
  const std::string name = without_stamps(member.name.native(), run);
  for (PlainValue& value : values_of_file(member, run)) {
    value.name = name + ": " + value.name;
    if (is_log) value.standing = Standing::kBookkeeping;
    values.push_back(std::move(value));
  }
}

Values values_in_checkpoint(Checkpoint checkpoint, const std::string& name, const SavingRun& run) {
  checkpoint.label = name;
  Values values = values_of(checkpoint, run);
  for (const auto* tensors : {&checkpoint.tensors, &checkpoint.attributes}) {
    for (const Tensor& tensor : *tensors) {
      const Digest digest = digest_of(tensor);
      values.push_back(
          {tensor.name, summarised("a tensor", digest), Standing::kResult, digest, digest});
    }
  }
  return values;
}

// Nothing for a file that is to be compared by its bytes.
Values parsed_values(const NamedFile& named, const SavingRun& run) {
  const SourcePtr& file = named.content;
  const std::string name = named.name;
  if (is_compressed(*file)) return values_of_file(unpacked_file(named), run);
  if (const std::optional<Checkpoint> checkpoint = read_embedded(named);
      checkpoint && checkpoint->unreadable.empty())
    return values_in_checkpoint(*checkpoint, name, run);
  const std::string head = read_start(*file, kHeadBytes);
  constexpr uint64_t kMatlabBanner = 116;  // It has the time of saving.
  if (head.starts_with("MATLAB 5.0 MAT-file") && head.size() > kMatlabBanner)
    return {value_of_bytes(slice(file, kMatlabBanner, file->size() - kMatlabBanner),
                           Standing::kResult)};
  const bool is_pdf = head.starts_with("%PDF-");
  const bool is_database = looks_like_database(head);
  if (file->size() > kMostParsedBytes || (!is_pdf && !is_database && head.find('\0') != kNone))
    return {};
  std::string text = read_start(*file, file->size());
  if (is_pdf) {
    for (const char* date : {"/CreationDate", "/ModDate"}) cut_all(text, date, ")");
    cut_all(text, "/ID [", "]");
    return {value_of_bytes(memory_source(std::move(text)), Standing::kDoubtful)};
  }
  if (name.ends_with(".svg")) blank_svg_ids(text);
  ValueSet set(name, run);
  if (is_database) {
    add_database_values(std::move(text), set);
  } else if (text.find('\0') == kNone) {
    add_text_values(text, name, set);
  }
  return std::move(set).finish();
}

}  // namespace

std::vector<PlainValue> values_of_file(const NamedFile& named, const SavingRun& run) {
  const SourcePtr& file = named.content;
  const std::string name = named.name;
  const std::string extension = lower_case(fs::path(name).extension());
  // Pages and databases hold a run's bookkeeping as often as its results.
  const bool is_mixed = is_any_of(extension, {".html", ".htm", ".db", ".sqlite", ".sqlite3"}) ||
                        extension.ends_with("-wal") || looks_like_database(read_start(*file, 16));
  const bool is_doubtful = (is_mixed && role_of_file(name) != FileRole::kResult) ||
                           meaning_of(fs::path(name).stem().string()) == Meaning::kDuration;
  Values values;
  try {
    values = parsed_values(named, run);
  } catch (const Error&) {
    values.clear();  // It only looked like that format, and its bytes say all there is.
  }
  if (values.empty()) {
    // Its bytes cannot tell whether more differs than the time stamp.
    const bool is_stamped =
        file->size() <= kMostParsedBytes && holds_time_of_run(read_start(*file, file->size()), run);
    return {
        value_of_bytes(file, is_doubtful || is_stamped ? Standing::kDoubtful : Standing::kResult)};
  }
  for (PlainValue& value : values) {
    if (is_mixed && is_doubtful && meaning_of(own_name_of(value.name)) != Meaning::kResult)
      value.standing = std::max(value.standing, Standing::kDoubtful);
  }
  return values;
}

std::vector<PlainValue> values_of(const Checkpoint& checkpoint, const SavingRun& run) {
  std::vector<const Scalar*> scalars;
  scalars.reserve(checkpoint.scalars.size());
  for (const Scalar& scalar : checkpoint.scalars) scalars.push_back(&scalar);
  // The order of a dictionary's entries is no part of a model, and shards repeat their metadata.
  // In a run's pickle with no tensor, it may be a vocabulary's.
  if (!checkpoint.tensors.empty() || run.started == 0) {
    std::stable_sort(scalars.begin(), scalars.end(), [](const Scalar* left, const Scalar* right) {
      return left->name < right->name;
    });
  }
  scalars.erase(std::unique(scalars.begin(), scalars.end(),
                            [](const Scalar* left, const Scalar* right) {
                              return left->name == right->name && left->text == right->text;
                            }),
                scalars.end());
  // Two copies of a model must be judged alike, whatever they are called.
  ValueSet set(checkpoint.tensors.empty() ? fs::path(checkpoint.label).filename() : "", run);
  for (const Scalar* scalar : scalars) {
    const std::string name = scalar->name.empty() ? "(value)" : scalar->name;
    if (scalars.size() <= kMostNamedScalars) {
      set.add(name, scalar->text);
    } else {
      set.add(without_positions(name), scalar->text, without_stamps(name, run));
    }
  }
  Values values = std::move(set).finish();
  values.insert(values.end(), checkpoint.values.begin(), checkpoint.values.end());
  for (const NamedFile& member : checkpoint.members) add_member(values, member, run);
  return values;
}

PlainValue value_of_bytes(const SourcePtr& file, Standing standing) {
  const Digest digest = digest_of(tensor_of_bytes(file));
  return {kWholeFile, summarised(counted(file->size(), "byte"), digest), standing, digest, digest};
}

PlainValue folded(const std::vector<PlainValue>& values, std::string name) {
  PlainValue all{std::move(name), counted(values.size(), "value"), Standing::kBookkeeping};
  for (const PlainValue& value : values) {
    const Digest digest = digest_of_text(value.name + value.essence.hex());
    all.essence = {all.essence.high + digest.high, all.essence.low + digest.low};
    all.standing = std::min(all.standing, value.standing);
  }
  return all;
}

}  // namespace traindiff::formats
