#include "launch/settings/yaml_file.hpp"

#include <fmt/core.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <optional>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launch/settings/limits.hpp"

namespace traindiff::launch {
namespace {

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

std::string_view syntax_hint(const std::string& text, int line_number) {
  const std::vector<std::string> lines = split(text, '\n');
  const auto index = static_cast<size_t>(line_number);
  const std::string line = index < lines.size() ? lines[index] : "";
  if (line.find("${") != std::string::npos && line.find_first_of("[{") < line.find("${")) {
    return "; inside [ ] or { }, put quotes around a text that holds ${...}";
  }
  if (line.starts_with("```")) return "; remove the Markdown fence";
  if (text.find('\t') != std::string::npos) return "; use spaces, not tabs";
  if (text.find(kNoBreakSpace) != std::string::npos) return "; it holds a no-break space";
  if (line.find(": ") != line.rfind(": ")) return "; put quotes around a text that holds ': '";
  return "";
}

// At a comma outside any list, yaml-cpp finds one empty document after another, without end.
class EndlessDocuments final : public YAML::EventHandler {
 public:
  static void refuse_in(const std::string& text) {
    std::istringstream stream(text);
    EndlessDocuments handler;
    for (YAML::Parser parser(stream); parser.HandleNextDocument(handler);) continue;
  }

 private:
  using Mark = const YAML::Mark&;
  using Text = const std::string&;

  void OnDocumentStart(Mark mark) override {
    if (mark.pos == std::exchange(last_start_, mark.pos))
      throw YAML::ParserException(mark, "something such as a comma stands outside any list");
  }
  void OnDocumentEnd() override {}
  void OnNull(Mark, YAML::anchor_t) override {}
  void OnAlias(Mark, YAML::anchor_t) override {}
  void OnScalar(Mark, Text, YAML::anchor_t, Text) override {}
  void OnSequenceStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

  int last_start_ = -1;
};

std::optional<YAML::Node> key_of(const YAML::Node& value, const YAML::Node& within) {
  for (const auto& child : within) {
    const YAML::Node inner = within.IsMap() ? child.second : static_cast<const YAML::Node&>(child);
    if (within.IsMap() && inner.is(value)) return child.first;
    if (std::optional<YAML::Node> key = key_of(value, inner)) return key;
  }
  return std::nullopt;
}

std::string too_deep() {
  return fmt::format("it is nested deeper than the limit of {} levels, counting aliases and '<<'",
                     kMostYamlNesting);
}

}  // namespace

struct YamlFile::Growth {
  std::vector<YAML::Node> path;
  size_t nodes = 0;
  Expansion bytes;
};

YamlFile::YamlFile(std::string label, std::string_view bytes, const std::string& example)
    : label_(std::move(label)) {
  const std::string text = normalised_text(bytes);
  std::vector<YAML::Node> documents;
  try {
    EndlessDocuments::refuse_in(text);
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (!document.IsNull()) documents.push_back(document);
    }
  } catch (const YAML::DeepRecursion& error) {
    throw Error(fmt::format("{}:{}: {}", label_, error.mark.line + 1, too_deep()));
  } catch (const YAML::Exception& error) {
    throw Error(fmt::format("{}:{}: not valid YAML: {}{}", label_, error.mark.line + 1, error.msg,
                            syntax_hint(text, error.mark.line)));
  }
  if (documents.empty())
    throw Error(fmt::format("{} is empty; start it with '{}'", label_, example));
  if (!documents[0].IsMap())
    refuse(documents[0], fmt::format("expected keys, as in '{}'", example));
  if (documents.size() > 1) refuse(documents[1], "the file must be one YAML document");
  root_ = documents[0];
  Growth growth;
  check_growth(root_, growth);
}

// An alias is one node in memory, but whoever reads the file meets it at each of its uses.
void YamlFile::check_growth(const YAML::Node& node, Growth& growth) const {
  if (++growth.nodes > kMostYamlNodes) {
    refuse(growth.path.size() > 1 ? growth.path[1] : node,
           fmt::format("with its aliases and '<<' written out, the file has more than the limit "
                       "of {} keys and values",
                       grouped(kMostYamlNodes)));
  }
  if (node.IsScalar()) {
    if (const std::string why = growth.bytes.add(node.Scalar().size()); !why.empty())
      refuse(node, why);
    return;
  }
  if (growth.path.size() == kMostYamlNesting) {
    const bool is_circle = std::any_of(growth.path.begin(), growth.path.end(),
                                       [&](const YAML::Node& above) { return above.is(node); });
    refuse(node, is_circle ? "an alias or '<<' refers to itself in a circle" : too_deep());
  }
  growth.path.push_back(node);
  for (const auto& child : node) {
    if (node.IsMap()) check_growth(child.first, growth);
    check_growth(node.IsMap() ? child.second : static_cast<const YAML::Node&>(child), growth);
  }
  growth.path.pop_back();
}

void YamlFile::refuse(const YAML::Node& node, const std::string& why) const {
  // It looks like a space, and YAML takes it for a letter.
  const bool misleads = node.IsScalar() && node.Scalar().find(kNoBreakSpace) != std::string::npos;
  throw Error(fmt::format("{}:{}: {}{}", label_, node.Mark().line + 1, why,
                          misleads ? " (it holds a no-break space)" : ""));
}

void YamlFile::refuse_unknown(const YAML::Node& node, const std::string& what,
                              const std::string& name,
                              const std::vector<std::string>& known) const {
  const std::string nearest = nearest_word(name, known);
  std::string advice = "did you mean '" + nearest + "'?";
  if (nearest.empty()) {
    advice = known.empty() ? "there are none"
                           : fmt::format("the {}s are {}", what, listed(known, known.size()));
  }
  refuse(node, fmt::format("unknown {} '{}'; {}", what, name, advice));
}

std::string YamlFile::scalar(const YAML::Node& node) const {
  if (node.IsScalar()) return node.Scalar();
  // A missing value has the line of whatever follows it.
  if (const std::optional<YAML::Node> key = key_of(node, root_)) {
    refuse(*key, fmt::format("'{}' needs {}", key->Scalar(),
                             node.IsNull() ? "a value" : "a single value"));
  }
  refuse(node, "expected a single value");
}

YamlFile::Entries YamlFile::entries(const YAML::Node& map) const {
  if (!map.IsMap() && !map.IsNull()) refuse(map, "expected lines of the form 'NAME: value'");
  Entries own;
  std::vector<YAML::Node> sources;
  std::set<std::string> seen;
  for (const auto& entry : map) {
    const std::string name = scalar(entry.first);
    if (!seen.insert(name).second) refuse(entry.first, fmt::format("'{}' is given twice", name));
    if (name != "<<") {
      own.emplace_back(entry.first, entry.second);
    } else if (entry.second.IsSequence()) {
      for (const YAML::Node& source : entry.second) sources.push_back(source);
    } else {
      sources.push_back(entry.second);
    }
  }
  Entries all;
  for (const YAML::Node& source : sources) {
    for (const auto& entry : entries(source)) {
      if (seen.insert(entry.first.Scalar()).second) all.push_back(entry);
    }
  }
  for (const auto& entry : own) all.push_back(entry);
  return all;
}

}  // namespace traindiff::launch
