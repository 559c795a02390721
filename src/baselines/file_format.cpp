#include "baselines/file_format.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/hash_list.hpp"

namespace traindiff::baselines {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view kMagic = "traindiff baseline ";
constexpr std::string_view kVersion = "2";
constexpr std::array<std::string_view, 4> kRoleNames = {"plain", "result", "record", "settings"};
constexpr std::array<std::string_view, 3> kFormNames = {"file", "checkpoint", "link"};
constexpr std::array<std::string_view, 3> kStandingNames = {"value", "option", "doubtful"};
constexpr std::array<std::string_view, 3> kPhaseNames = {"step", "exit", "start"};
constexpr size_t kMostFullNames = 1000;
constexpr std::string_view kRemedy = "restore it from git, or write it again with --update";

// Free text as words: nothing is lost when white space is changed around them.
std::string escaped(std::string_view text) {
  const bool is_printable = printable(text) == text;
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const bool is_alone = i > 0 && i + 1 < text.size() && text[i - 1] != ' ';
    const bool is_word =
        (i == 0 || text[i - 1] == ' ') && (i + 1 == text.size() || text[i + 1] == ' ');
    const bool is_visible = byte > ' ' && (byte < 0x7F || is_printable);
    const bool is_syntax = byte == '%' || byte == '^' || (byte == '=' && is_word);
    const bool is_plain = byte == ' ' ? is_alone : is_visible && !is_syntax;
    result += is_plain ? std::string(1, text[i]) : fmt::format("%{:02X}", byte);
  }
  return result;
}

std::string unescaped(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = text[i];
    if (byte == '%' && i + 2 < text.size()) {
      std::from_chars(&text[i + 1], &text[i + 1] + 2, byte, 16);
      i += 2;
    }
    result += static_cast<char>(byte);
  }
  return result;
}

struct Line {
  size_t number;
  Words words;
};

// Without comments and empty lines.
std::vector<Line> lines_of(std::string_view bytes) {
  std::vector<Line> lines;
  size_t number = 0;
  for (const std::string& text : split(normalised_text(bytes), '\n')) {
    Line line{++number};
    std::istringstream stream(text);
    for (std::string word; stream >> word;) line.words.push_back(word);
    if (!line.words.empty() && !line.words[0].starts_with('#')) lines.push_back(std::move(line));
  }
  return lines;
}

std::string checksum_of(const std::vector<Line>& lines) {
  std::string text;
  for (const Line& line : lines) text += joined(line.words, " ") + "\n";
  return digest_text(digest_of_text(text), Baseline::kKindDigestLength);
}

// "^9 bias" after "layers.3.weight": whole segments of the name above are not repeated.
std::string name_text(const std::string& name, const std::string& above) {
  constexpr size_t kLeastSaving = 8;
  size_t length =
      std::mismatch(name.begin(), name.end(), above.begin(), above.end()).first - name.begin();
  while (length > 0 && name[length - 1] != '.' && name[length - 1] != '/') --length;
  if (length < kLeastSaving) return escaped(name);
  return fmt::format("^{} {}", length, escaped(name.substr(length)));
}

std::string item_line(const Baseline::Item& item, const std::string& name_above = {}) {
  const Declaration& tensor = item.tensor;
  const std::optional<Baseline::Statistics>& found = item.statistics;
  return fmt::format(
      "{}{} {}[{}] {} {} {}\n", tensor.bystander ? "*" : "", kind_name(tensor.kind),
      dtype_name(tensor.dtype), fmt::join(tensor.shape, ","),
      item.final_digest.empty() ? "-" : item.final_digest,
      found ? fmt::format("{0:.{2}g} {1:.{2}g}", found->mean, found->rms, kStatisticsDigits)
            : "- -",
      name_text(tensor.name, name_above));
}

std::string digest_fields(const std::map<Kind, std::string>& digests) {
  std::string text;
  for (const auto& [kind, digest] : digests) text += fmt::format(" {}={}", kind_name(kind), digest);
  return text;
}

std::string part_text(const Baseline::Part& part, const Baseline::Part& first) {
  std::string text = part.file.empty()
                         ? fmt::format("\ntraining rank={} steps={}\n", part.rank, part.updates)
                         : fmt::format("\nartifact {}\n", escaped(part.file));
  size_t shared = 0;  // Replicas have the same parameters.
  while (&part != &first && shared < std::min(part.items.size(), first.items.size()) &&
         item_line(part.items[shared]) == item_line(first.items[shared])) {
    ++shared;
  }
  if (shared > 0) text += fmt::format("shared {}\n", shared);
  const bool is_long = part.items.size() > kMostFullNames;
  for (size_t i = shared; i < part.items.size(); ++i) {
    text += item_line(part.items[i], is_long && i > 0 ? part.items[i - 1].tensor.name : "");
  }
  for (const Baseline::Step& step : part.steps) {
    text +=
        fmt::format("{} {}", kPhaseNames[static_cast<size_t>(step.moment.phase)], step.moment.step);
    if (!step.loss.empty()) text += " value=" + step.loss;
    text += digest_fields(step.digests) + (step.marks.empty() ? "" : " each=" + step.marks) + "\n";
  }
  return text + "final" + digest_fields(part.final_digests) + "\n";
}

std::string saved_text(const workspace::SavedFile& file) {
  std::string text = fmt::format("\nsaved {} {} {}\n",
                                 kFormNames[file.is_link         ? 2
                                            : file.is_checkpoint ? 1
                                                                 : 0],
                                 kRoleNames.at(static_cast<size_t>(file.role)), escaped(file.key));
  for (const formats::PlainValue& value : file.content.values) {
    text += fmt::format("{} {} {}\n", kStandingNames.at(static_cast<size_t>(value.standing)),
                        value.essence.hex(), escaped(value.name));
  }
  return text;
}

template <typename Names>
std::optional<size_t> position_in(const Names& names, std::string_view name) {
  const auto found = std::find(names.begin(), names.end(), name);
  return found == names.end() ? std::nullopt : std::optional<size_t>(found - names.begin());
}

// Throws an Error that lacks the place. A line that a later release has added is passed over.
class Parser {
 public:
  void read(const Words& words) {
    words_ = words;
    const std::string& keyword = words[0];
    causes::Conditions& conditions = baseline_.conditions;
    if (keyword == "command") conditions.command = rest(1);
    if (keyword == "steps") baseline_.step_limit = number<int64_t>(word(1), 1);
    if (keyword == "every") baseline_.every = number<int64_t>(word(1), 1);
    if (keyword == "artifacts") baseline_.artifacts.push_back(rest(1));
    if (keyword == "traindiff") baseline_.covers_files = word(2) != "1";
    if (keyword == "ignore") baseline_.ignored.push_back(rest(1));
    if (keyword == "duration") baseline_.durations.insert(rest(1));
    if (keyword == "outputs") baseline_.loose_outputs[rest(2)] = word(1);
    if (keyword == "saved") read_saved();
    if (const auto standing = position_in(kStandingNames, keyword))
      read_value(static_cast<formats::Standing>(*standing));
    if (keyword == "detail") read_detail();
    if (keyword == "setting") read_fact(conditions.settings);
    if (keyword == "machine") read_fact(conditions.machine);
    if (keyword == "software") read_fact(conditions.software);
    if (keyword == "training") read_training();
    if (keyword == "artifact") baseline_.parts.push_back({.file = rest(1)});
    if (keyword == "shared") read_shared();
    if (keyword == "final") part().final_digests = digests(fields(1));
    if (const auto phase = position_in(kPhaseNames, keyword)) read_step(static_cast<Phase>(*phase));
    const bool is_bystander = keyword.starts_with('*');
    if (const auto kind = position_in(kKindNames, keyword.substr(is_bystander ? 1 : 0))) {
      read_item(static_cast<Kind>(*kind), is_bystander);
    }
  }

  Baseline result() && { return std::move(baseline_); }

 private:
  const std::string& word(size_t index) const {
    if (index >= words_.size()) throw Error("the line is too short");
    return words_[index];
  }

  std::string text_of(size_t first, size_t end) const {
    const auto start = words_.begin();
    return unescaped(joined(
        {start + static_cast<long>(std::min(first, end)), start + static_cast<long>(end)}, " "));
  }
  std::string rest(size_t first) const { return text_of(first, words_.size()); }

  template <typename Number>
  static Number number(const std::string& text, std::optional<Number> least = {}) {
    Number value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size() || (least && value < *least)) {
      throw Error(fmt::format("'{}' is not a valid number here", text));
    }
    return value;
  }

  Settings fields(size_t first) const {
    Settings found;
    for (size_t i = first; i < words_.size(); ++i) {
      const size_t equals = words_[i].find('=');
      if (equals != std::string::npos)
        found[words_[i].substr(0, equals)] = words_[i].substr(equals + 1);
    }
    return found;
  }

  static std::map<Kind, std::string> digests(const Settings& found) {
    std::map<Kind, std::string> by_kind;
    for (const auto& [name, value] : found) {
      if (const auto kind = position_in(kKindNames, name))
        by_kind[static_cast<Kind>(*kind)] = value;
    }
    return by_kind;
  }

  Baseline::Part& part() {
    if (baseline_.parts.empty()) throw Error("it belongs to no training");
    return baseline_.parts.back();
  }

  void read_detail() {
    Settings found = fields(1);
    baseline_.detail.stride = number<int64_t>(found["stride"], 1);
    for (const std::string& name : split(found["kinds"], ',')) {
      if (const auto kind = position_in(kKindNames, name)) {
        baseline_.detail.kinds.insert(static_cast<Kind>(*kind));
      }
    }
  }

  void read_fact(Settings& facts) {
    const std::optional<size_t> equals = position_in(words_, "=");
    if (!equals) throw Error("expected NAME = VALUE");
    facts[text_of(1, *equals)] = rest(*equals + 1);
  }

  void read_training() {
    Settings found = fields(1);
    baseline_.parts.push_back(
        {.rank = number<int>(found["rank"], 0), .updates = number<int64_t>(found["steps"], 0)});
  }

  void read_saved() {
    const std::optional<size_t> role = position_in(kRoleNames, word(2));
    if (!role) throw Error(fmt::format("'{}' is not a kind of file", word(2)));
    baseline_.saved.push_back({.name = rest(3),
                               .key = rest(3),
                               .role = static_cast<formats::FileRole>(*role),
                               .is_checkpoint = word(1) == kFormNames[1],
                               .is_link = word(1) == kFormNames[2],
                               .size = 1});
  }

  void read_value(formats::Standing standing) {
    if (baseline_.saved.empty()) throw Error("it belongs to no file");
    baseline_.saved.back().content.values.push_back(
        {rest(2), "digest " + word(1).substr(0, 12), standing, formats::parse_digest(word(1))});
  }

  void read_shared() {
    Baseline::Part& current = part();
    const std::vector<Baseline::Item> first = baseline_.parts.front().items;
    const auto count = number<size_t>(word(1));
    if (count > first.size()) throw Error("it shares more tensors than there are");
    current.items.assign(first.begin(), first.begin() + static_cast<long>(count));
  }

  void read_step(Phase phase) {
    Settings found = fields(2);
    part().steps.push_back(
        {{number<int64_t>(word(1), 0), phase}, digests(found), found["value"], found["each"]});
  }

  std::string item_name() {
    if (words_.size() <= 5 || !words_[5].starts_with('^')) return rest(5);
    if (part().items.empty()) throw Error("there is no name above it");
    return part().items.back().tensor.name.substr(0, number<size_t>(words_[5].substr(1))) + rest(6);
  }

  void read_item(Kind kind, bool is_bystander) {
    const std::string& type = word(1);
    const size_t bracket = type.find('[');
    const std::optional<DType> dtype = dtype_named(type.substr(0, bracket));
    if (!dtype || !type.ends_with(']')) throw Error(fmt::format("'{}' is not a type", type));
    Baseline::Item item{{item_name(), kind, *dtype, {}, is_bystander},
                        word(2) == "-" ? "" : word(2)};
    for (const std::string& extent :
         split(type.substr(bracket + 1, type.size() - bracket - 2), ',')) {
      item.tensor.shape.push_back(number<int64_t>(extent, 0));
    }
    if (word(3) != "-") item.statistics = {number<double>(word(3)), number<double>(word(4))};
    part().items.push_back(std::move(item));
  }

  Words words_;
  Baseline baseline_;
};

bool has_magic(const std::vector<Line>& lines, const std::string& label) {
  const std::string first = lines.empty() ? "" : joined(lines.front().words, " ");
  if (!first.starts_with(kMagic)) return false;
  const std::string version = first.substr(kMagic.size());
  if (version.find_first_not_of("0123456789") != std::string::npos) return false;
  if (version == "1" || version == kVersion) return true;
  throw Error(fmt::format("{} has format version {}, and this traindiff reads up to {}; upgrade it",
                          label, version, kVersion));
}

}  // namespace

std::string format_baseline(const Baseline& baseline) {
  std::string text = fmt::format(
      "{}{}\n# Written by `traindiff check --baseline FILE --update`. Only comments may be "
      "edited.\n"
      "command {}\n",
      kMagic, kVersion, escaped(baseline.conditions.command));
  if (baseline.step_limit) text += fmt::format("steps {}\n", *baseline.step_limit);
  if (baseline.every > 1) text += fmt::format("every {}\n", baseline.every);
  for (const std::string& pattern : baseline.artifacts)
    text += "artifacts " + escaped(pattern) + "\n";
  for (const std::string& pattern : baseline.ignored) text += "ignore " + escaped(pattern) + "\n";
  for (const std::string& key : baseline.durations) text += "duration " + escaped(key) + "\n";
  std::vector<std::string_view> kinds;
  for (const Kind kind : baseline.detail.kinds) kinds.push_back(kind_name(kind));
  text += fmt::format("detail kinds={} stride={}\n", fmt::join(kinds, ","), baseline.detail.stride);
  const auto add_facts = [&](std::string_view keyword, const Settings& facts) {
    if (!facts.empty()) text += "\n";
    for (const auto& [name, value] : facts) {
      text += fmt::format("{} {} ={}{}\n", keyword, escaped(name), value.empty() ? "" : " ",
                          escaped(value));
    }
  };
  add_facts("setting", baseline.conditions.settings);
  add_facts("machine", baseline.conditions.machine);
  add_facts("software", baseline.conditions.software);
  for (const Baseline::Part& part : baseline.parts) text += part_text(part, baseline.parts.front());
  for (const auto& [name, digest] : baseline.loose_outputs)
    text += fmt::format("outputs {} {}\n", digest, escaped(name));
  for (const workspace::SavedFile& file : baseline.saved) text += saved_text(file);
  return text + "\nend " + checksum_of(lines_of(text)) + "\n";
}

bool starts_as_baseline(std::string_view bytes, const std::string& label) {
  return has_magic(lines_of(bytes), label);
}

Baseline parse_baseline(std::string_view bytes, const std::string& label) {
  std::vector<Line> lines = lines_of(bytes);
  if (lines.empty()) throw Error(label + " is empty; write the baseline with --update");
  if (!has_magic(lines, label)) {
    throw Error(label + (bytes.starts_with("version https://git-lfs")
                             ? " is a Git LFS pointer; fetch it with `git lfs pull`"
                             : " is not a traindiff baseline; name a new file, and add --update"));
  }
  for (const Line& line : lines) {
    if (line.words[0] != "<<<<<<<") continue;
    throw Error(
        fmt::format("{}:{}: the baseline has a merge conflict; take one version whole, or write it "
                    "again with --update",
                    label, line.number));
  }
  const Words last = lines.back().words;
  lines.pop_back();
  if (last != Words{"end", checksum_of(lines)}) {
    throw Error(fmt::format("{} has been {}; {}", label,
                            last[0] == "end" ? "edited or merged" : "truncated or appended to",
                            kRemedy));
  }
  Parser parser;
  for (const Line& line : lines) {
    try {
      parser.read(line.words);
    } catch (const Error& error) {
      throw Error(fmt::format("{}:{}: {}; {}", label, line.number, error.what(), kRemedy));
    }
  }
  Baseline baseline = std::move(parser).result();
  if (baseline.parts.empty() && baseline.saved.empty())
    throw Error(fmt::format("{} holds no run; {}", label, kRemedy));
  return baseline;
}

}  // namespace traindiff::baselines
