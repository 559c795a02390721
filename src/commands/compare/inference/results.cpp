#include "commands/compare/inference/results.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <fstream>
#include <regex>
#include <set>

#include "base/error.hpp"
#include "compare/runs/chains.hpp"
#include "compare/runs/recording_values.hpp"
#include "formats/reading.hpp"
#include "formats/values/vocabulary.hpp"
#include "workspace/saved_files.hpp"

namespace traindiff::commands::parity::inference {
namespace {

constexpr size_t kLongestLine = 2000;
constexpr size_t kMostLinesOfWords = 2000;
constexpr uint64_t kMostSavedNumbers = 1U << 26U;
constexpr size_t kMostTensorsOfAResult = 4;  // A file with more holds weights.
constexpr double kFurtherMargin = 4;  // One number's change in one rerun can be small by chance.
// With the two tests that a word has passed by then, a coin gets through once in 256 times.
constexpr size_t kRerunsForAWord = 6;

// Without a number, "time" or "second" is a label, or part of a generated text.
bool is_about_load(const std::string& text) {
  using formats::Meaning;
  if (text.find_first_of("#0123456789") == std::string::npos) return false;
  const std::vector<std::string> words = formats::words_of(text);
  return std::any_of(words.begin(), words.end(), [](const std::string& word) {
    const Meaning meaning = formats::meaning_of(word);
    return meaning == Meaning::kDuration || meaning == Meaning::kLoad ||
           formats::is_unit_of_load(word);
  });
}

// A line is known by all but its decimals. Gives that, or "" for one about time or load.
std::string add_printed(const std::string& line, Results& results) {
  static const std::regex kDecimal(R"(-?\d+\.(\d*)(?:e([-+]?\d{1,3}))?|-?\d+()e([-+]\d{1,3}))");
  static const std::regex kSpaces(R"(\s+)");
  std::string text = std::regex_replace(std::regex_replace(line, kDecimal, " # "), kSpaces, " ");
  if (is_about_load(text)) return "";
  if (text.find('#') == std::string::npos) return text;
  Result& result = results["the printed line '" + std::string(trimmed(text)) + "'"];
  const std::vector<std::string> words = formats::words_of(text);
  result.is_surely_result = std::any_of(words.begin(), words.end(), formats::names_score);
  for (std::sregex_iterator match(line.begin(), line.end(), kDecimal), end; match != end; ++match) {
    result.numbers.push_back(std::strtod(match->str().c_str(), nullptr));
    const double exponent = std::strtod((match->str(2) + match->str(4)).c_str(), nullptr);
    result.resolution = std::max(result.resolution,
                                 std::pow(10.0, exponent - static_cast<double>(match->length(1))));
  }
  return text;
}

double checksum_of(const Digest& digest) { return static_cast<double>(digest.low >> 32U); }

// Such as labels and tokens. They are paired only where both sides lay their text out alike.
void add_words(const std::vector<std::string>& lines, Results& results) {
  for (size_t i = 0; i < std::min(lines.size(), kMostLinesOfWords); ++i) {
    const std::vector<std::string> words = split(trimmed(lines[i]), ' ');
    const double line = checksum_of(digest_of_text(trimmed(lines[i])));
    for (size_t j = 0; j < words.size(); ++j) {
      const std::string name = fmt::format("word {} of {} in printed line {} of {}", j + 1,
                                           words.size(), i + 1, lines.size());
      results[name] = {
          .numbers = {checksum_of(digest_of_text(words[j]))}, .is_word = true, .line = line};
    }
  }
}

double sum_of_lines(const Results& results) {
  double sum = 0;
  for (const auto& [name, result] : results) sum += result.line;
  return sum;
}

void add_saved(const workspace::SavedFile& file, const std::string& label, Results& results) {
  for (const formats::PlainValue& value : file.content.values) {
    if (value.standing != formats::Standing::kResult) continue;
    if (value.numbers.empty()) {
      // A text is as a label is: equal or not. One for each row is surely made of the outputs.
      const bool is_column =
          file.role == formats::FileRole::kResult && value.name.find('*') != std::string::npos;
      results[value.name + " in " + label] = {{checksum_of(value.essence)}, 0, false, is_column};
      continue;
    }
    results[value.name + " in " + label] = {value.numbers, 0, true,
                                            formats::names_score(formats::own_name_of(value.name))};
  }
  if (!file.is_checkpoint || file.copy.empty() ||
      file.content.tensors.size() > kMostTensorsOfAResult)
    return;
  for (const Tensor& tensor : formats::read_checkpoint(file.copy).tensors) {
    if (element_count(tensor.shape) > kMostSavedNumbers) continue;
    const bool is_alone = file.content.tensors.size() == 1;
    results[is_alone ? label : tensor.name + " in " + label] = {compare::read_values(tensor), 0,
                                                                true, is_alone};
  }
}

void add_logged(const Recording& run, const Training& process, Results& results) {
  compare::RecordedValues values(run);
  for (compare::ChainReader log(run, {&process}); process.has_final_state && log.advance();) {
    if (log.snapshot().moment.phase != Phase::kFinal) continue;
    for (const Entry& entry : log.snapshot().entries) {
      const Declaration& tensor = log.declarations()[entry.id];
      const std::optional<Tensor> stored =
          values.find({process.place, log.snapshot().moment, tensor, entry});
      if (!stored) continue;
      Result& result = results["the logged value " + tensor.name.substr(0, tensor.name.rfind('@'))];
      const compare::Values numbers = compare::read_values(*stored);
      result.numbers.insert(result.numbers.end(), numbers.begin(), numbers.end());
      result.is_saved = result.is_surely_result = true;
    }
  }
}

// The root mean square of the differences, or nothing where the two cannot be set side by side.
std::optional<double> spread(const Result& own, const Results& others, const std::string& name) {
  const auto other = others.find(name);
  if (other == others.end() || other->second.numbers.size() != own.numbers.size() ||
      own.numbers.empty())
    return std::nullopt;
  return compare::gap_between(own.numbers, other->second.numbers).distance /
         std::sqrt(static_cast<double>(own.numbers.size()));
}

bool is_beyond(double gap, const Result& a, const Result& b, const Allowance& allowance,
               double noise) {
  const double size = compare::gap_between(a.numbers, a.numbers).norm /
                      std::sqrt(static_cast<double>(a.numbers.size()));
  const double resolution = std::max(a.resolution, b.resolution);
  const Tolerance& bound = allowance.bound();
  if (bound.has_bound())
    return gap > resolution + bound.atol.value_or(0) + bound.rtol.value_or(0) * size;
  const double share =
      size > 0 ? std::max(kFurtherMargin * noise / size, allowance.usual_noise()) : 0;
  return gap > resolution + std::max(size * allowance.limit_for(share), kFurtherMargin * noise);
}

}  // namespace

Results results_of(const Recording& run) {
  Results results;
  std::ifstream output(run.output());
  std::vector<std::string> texts;
  for (std::string line; std::getline(output, line);) {
    if (line.size() > kLongestLine || line.find('\r') != std::string::npos) continue;
    if (std::string text = add_printed(line, results); !text.empty())
      texts.push_back(std::move(text));
  }
  add_words(texts, results);
  for (const Training& process : run.trainings()) add_logged(run, process, results);
  std::vector<workspace::SavedFile> files = workspace::saved_files_of(run);
  std::erase_if(files, [&](const workspace::SavedFile& file) {
    return file.is_cached || file.role == formats::FileRole::kLog ||
           file.role == formats::FileRole::kSettings ||
           workspace::is_ignored(file.name, run.manifest().artifacts.ignored);
  });
  for (const workspace::SavedFile& file : files) {
    const std::string kind = fs::path(file.name).extension();
    const auto namesakes = std::count_if(files.begin(), files.end(), [&](const auto& other) {
      return fs::path(other.name).extension() == kind;
    });
    add_saved(
        file,
        namesakes == 1 ? "the saved " + kind + " file" : fs::path(file.key).filename().string(),
        results);
  }
  return results;
}

ResultComparison::ResultComparison(const Recording& a, const Recording& b)
    : a_(results_of(a)), b_(results_of(b)) {
  // A server may answer in another order.
  if (sum_of_lines(a_) == sum_of_lines(b_))
    std::erase_if(a_, [](const auto& each) { return each.second.is_word; });
}

bool ResultComparison::are_equal() const {
  return std::all_of(a_.begin(), a_.end(), [&](const auto& each) {
    return spread(each.second, b_, each.first).value_or(0) == 0;
  });
}

std::vector<std::string> ResultComparison::unpaired() const {
  std::vector<std::string> names;
  for (const auto& [name, result] : a_) {
    if (result.is_saved && !spread(result, b_, name)) names.push_back(name);
  }
  return names;
}

std::vector<std::string> ResultComparison::suspects(const Allowance& allowance, Side side,
                                                    const Results& jittered) const {
  std::vector<std::string> names;
  for (const auto& [name, result] : a_) {
    const std::optional<double> gap = spread(result, b_, name);
    if (!gap) continue;
    // In a narrow type, labels flip too often for one rerun to show where.
    const bool are_labels = std::all_of(result.numbers.begin(), result.numbers.end(),
                                        [](double x) { return x == std::floor(x); });
    const double noise = spread(of(side).at(name), jittered, name).value_or(0);
    if (result.is_word && noise > 0) continue;  // such as an address
    if (!(are_labels && allowance.is_coarse()) &&
        is_beyond(*gap, result, b_.at(name), allowance, noise))
      names.push_back(name);
  }
  return names;
}

bool ResultComparison::counts(const std::string& name, const Allowance& allowance, Side side,
                              const Results& jittered, const Results& shaken, double growth) const {
  const Result& own = of(side).at(name);
  const double noise = spread(own, jittered, name).value_or(0);
  const std::optional<double> moved = spread(own, shaken, name);
  const bool follows = !moved || *moved > std::max(own.resolution, std::sqrt(growth) * noise);
  return (follows || own.is_surely_result) &&
         is_beyond(*spread(a_.at(name), b_, name), a_.at(name), b_.at(name), allowance,
                   std::max(noise, moved.value_or(0) / growth));
}

bool ResultComparison::changes(const std::string& name, Side side, const Results& rerun) const {
  return spread(of(side).at(name), rerun, name) > 0;
}

std::vector<std::string> ResultComparison::steady_words(
    std::vector<std::string> names, const std::function<Results(Side)>& rerun) const {
  std::set<std::string> varying;
  std::map<std::string, size_t> repeats;
  // Twice as many words that vary have twice the chance, which one more rerun takes back.
  const auto needed = [&] { return kRerunsForAWord + std::bit_width(varying.size()); };
  const auto is_unsure = [&](const std::string& name) { return repeats[name] < needed(); };
  // A rerun with another layout, as with one more warning, says nothing and is made up for.
  for (size_t done = 0; done < 2 * needed() && std::any_of(names.begin(), names.end(), is_unsure);
       ++done) {
    // B, A, A, B: in strict turns, a word that toggles with each launch would seem steady.
    const Side side = (done + 1) % 4 < 2 ? Side::kB : Side::kA;
    const Results again = rerun(side);
    for (const auto& [name, result] : of(side)) {
      if (!result.is_word) continue;
      const std::optional<double> change = spread(result, again, name);
      if (change == 0) ++repeats[name];
      if (change > 0) varying.insert(name);
    }
    std::erase_if(names, [&](const std::string& name) { return varying.contains(name); });
  }
  std::erase_if(names, is_unsure);
  return names;
}

}  // namespace traindiff::commands::parity::inference
