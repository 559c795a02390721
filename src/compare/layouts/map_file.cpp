#include "compare/layouts/map_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>

#include "base/error.hpp"
#include "base/limited_read.hpp"
#include "base/text.hpp"

namespace traindiff::compare {
namespace {

constexpr std::string_view kPunctuation = " \t=:[]|+\"',";
constexpr int64_t kToTheEnd = -1;

class LineParser {
 public:
  explicit LineParser(std::string_view text) : rest_(text) {}

  bool at_end() {
    rest_ = trimmed(rest_);
    return rest_.empty() || rest_.front() == '#';
  }

  bool take(std::string_view token) {
    if (at_end() || !rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  [[noreturn]] void expected(std::string_view what) {
    throw Error(
        fmt::format("expected {} {}; a line looks like: fc.weight = Dense_0.kernel | transpose 1 0",
                    what, at_end() ? "at the end" : fmt::format("before '{}'", rest_)));
  }

  // None for "-".
  std::vector<Piece> pieces() {
    std::vector<Piece> found;
    do {
      Piece& piece = found.emplace_back(Piece{name()});
      if (take("[")) piece.ranges = ranges();
    } while (take("+"));
    if (found.size() == 1 && found.front().name == "-") found.clear();
    return found;
  }

  std::optional<LayoutStep> step() {
    const std::map<std::string, LayoutStep::Type> types = {{"reshape", LayoutStep::kReshape},
                                                           {"transpose", LayoutStep::kTranspose},
                                                           {"permute", LayoutStep::kTranspose},
                                                           {"flip", LayoutStep::kFlip}};
    if (take("same")) return std::nullopt;
    const auto type = std::find_if(types.begin(), types.end(),
                                   [&](const auto& each) { return take(each.first); });
    if (type == types.end()) expected("reshape, transpose, flip or same");
    LayoutStep step{type->second};
    const bool in_brackets = take("(");
    while (const std::optional<int64_t> next = number()) {
      step.numbers.push_back(*next);
      take(",");
    }
    if (in_brackets && !take(")")) expected("a number or ')'");
    if (step.numbers.empty() && step.type != LayoutStep::kTranspose) expected("a number");
    return step;
  }

 private:
  std::string name() {
    if (at_end()) expected("a tensor's name");
    const char quote = rest_.front() == '"' || rest_.front() == '\'' ? rest_.front() : '\0';
    if (quote != '\0') rest_.remove_prefix(1);
    const size_t size = quote != '\0'
                            ? rest_.find(quote)
                            : std::min(rest_.find_first_of(kPunctuation), rest_.find("->"));
    if (quote != '\0' && size == std::string_view::npos) throw Error("a quote is not closed");
    std::string found(rest_.substr(0, size));
    if (found.empty()) expected("a tensor's name");
    rest_.remove_prefix(found.size() + (quote != '\0' ? 1 : 0));
    return found;
  }

  std::optional<int64_t> number() {
    int64_t value = 0;
    if (at_end() || std::isdigit(static_cast<unsigned char>(rest_.front())) == 0)
      return std::nullopt;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) expected("a smaller number");
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  std::vector<Piece::Range> ranges() {
    std::vector<Piece::Range> found;
    size_t axis = 0;
    do {
      const std::optional<int64_t> begin = number();
      if (!take(":")) expected("a range such as 0:64");
      const std::optional<int64_t> end = number();
      if (begin || end) found.push_back({axis, begin.value_or(0), end.value_or(kToTheEnd)});
      ++axis;
    } while (take(","));
    if (!take("]")) expected("']'");
    return found;
  }

  std::string_view rest_;
};

const NamedShape& tensor_named(const std::string& name, const MapSide& side, const char* label) {
  if (const NamedShape* exact = side.find(name)) return *exact;
  const auto dotted = [](std::string text) {
    std::replace(text.begin(), text.end(), '/', '.');
    return "." + text;
  };
  std::vector<std::string> all;
  std::vector<std::string> ending;
  for (const NamedShape& tensor : side.tensors) {
    all.push_back(tensor.name);
    if (dotted(tensor.name).ends_with(dotted(name))) ending.push_back(tensor.name);
  }
  if (ending.size() == 1) return *side.find(ending.front());
  if (!ending.empty()) {
    throw Error(fmt::format("in side {}, '{}' may be {}", label, name, listed(ending)));
  }
  const std::string nearest = nearest_word(name, all);
  throw Error(fmt::format(
      "side {} has no tensor '{}'; {}", label, name,
      nearest.empty() ? "it has " + listed(all) : fmt::format("did you mean '{}'?", nearest)));
}

// Returns the shape that the pieces have.
Shape resolve_pieces(std::vector<Piece>& pieces, const MapSide& side, const char* label) {
  for (Piece& piece : pieces) {
    const NamedShape& tensor = tensor_named(piece.name, side, label);
    piece.name = tensor.name;
    for (Piece::Range& range : piece.ranges) {
      if (range.end == kToTheEnd && range.axis < tensor.shape.size())
        range.end = tensor.shape[range.axis];
    }
    if (side.shape_of(piece) != side.shape_of(pieces.front())) {
      throw Error("the tensors in " + pieces_text(pieces) + " differ in shape");
    }
  }
  return pieces.empty() ? Shape{} : side.shape_of(pieces.front());
}

// Inference leaves alone any tensor that the file names, so its other parts would be lost.
void check_whole(const std::vector<Piece>& pieces, const MapSide& side, const std::string& file) {
  std::map<std::string, uint64_t> named;
  for (const Piece& piece : pieces) named[piece.name] += element_count(side.shape_of(piece));
  for (const auto& [name, elements] : named) {
    if (elements >= element_count(side.find(name)->shape)) continue;
    throw Error(fmt::format("{} maps only part of {}; pair its other parts too, or map them to '-'",
                            file, name));
  }
}

void check_layout(Link& link, const Shape& a, const Shape& b) {
  Shape shape = b;
  for (LayoutStep& step : link.layout) {
    for (size_t axis = step.numbers.empty() ? shape.size() : 0; axis-- > 0;) {
      step.numbers.push_back(static_cast<int64_t>(axis));
    }
    shape = View(shape, {}, {step}).shape();
  }
  if (element_count(a) != element_count(b)) {
    throw Error(fmt::format("{} has shape {} and {} has shape {}: not the same number of values",
                            pieces_text(link.a), shape_text(a), pieces_text(link.b),
                            shape_text(b)));
  }
}

std::string quoted_pieces(std::vector<Piece> pieces) {
  for (Piece& piece : pieces) {
    if (piece.name.find_first_of(kPunctuation) == std::string::npos &&
        !piece.name.starts_with('#') && piece.name.find("->") == std::string::npos) {
      continue;
    }
    const char quote = piece.name.find('"') == std::string::npos ? '"' : '\'';
    piece.name = quote + piece.name + quote;
  }
  return pieces_text(pieces);
}

}  // namespace

MapFile::MapFile(const fs::path& path) : label_(path.string()) {
  const std::string bytes = read_file_within(path, {size_t{64} << 20U, "a map"});
  int number = 0;
  const std::string whole = with_plain_spaces(normalised_text(bytes));
  for (const std::string& text : split(whole, '\n')) {
    ++number;
    LineParser parser(text);
    try {
      // A flat YAML or JSON object is a map too.
      parser.take("---");
      parser.take("{");
      while (!parser.at_end() && !parser.take("}")) {
        Line& line = lines_.emplace_back(
            Line{number, {.a = parser.pieces(), .matched_by = MatchedBy::kMap}});
        if (!parser.take("=") && !parser.take(":") && !parser.take("->")) parser.expected("'='");
        line.link.b = parser.pieces();
        for (; parser.take("|"); line.has_layout = true) {
          if (const std::optional<LayoutStep> step = parser.step())
            line.link.layout.push_back(*step);
        }
        if (!parser.take(",") && !parser.take("}") && !parser.at_end())
          parser.expected("'|' or the line's end");
      }
    } catch (const Error& error) {
      throw Error(fmt::format("{}:{}: {}", label_, number, error.what()));
    }
  }
}

TensorMap MapFile::resolve(const MapSide& a, const MapSide& b, std::vector<Link>& open) const {
  TensorMap map;
  std::map<std::string, int> named_at;
  Link all;
  for (Line line : lines_) {
    Link& link = line.link;
    try {
      const Shape shape_a = resolve_pieces(link.a, a, "A");
      const Shape shape_b = resolve_pieces(link.b, b, "B");
      for (const Piece& piece : link.a) {
        if (const auto [known, is_new] = named_at.emplace(piece.text(), line.number); !is_new) {
          throw Error(fmt::format("{} is already on line {}", piece.text(), known->second));
        }
      }
      all.a.insert(all.a.end(), link.a.begin(), link.a.end());
      all.b.insert(all.b.end(), link.b.begin(), link.b.end());
      if (link.a.empty() || link.b.empty()) {
        for (const Piece& piece : link.a) map.left_out_a.insert(piece.name);
        for (const Piece& piece : link.b) map.left_out_b.insert(piece.name);
        continue;
      }
      check_layout(link, shape_a, shape_b);
    } catch (const Error& error) {
      throw Error(fmt::format("{}:{}: {}", label_, line.number, error.what()));
    }
    (line.has_layout ? map.links : open).push_back(std::move(link));
  }
  check_whole(all.a, a, label_);
  check_whole(all.b, b, label_);
  return map;
}

std::string map_text(const TensorMap& map) {
  std::string text =
      "# A's tensor = B's tensor | the steps that convert B's values to A's layout\n";
  for (const Link& link : map.links) {
    text += fmt::format("{} = {} | {}\n", quoted_pieces(link.a), quoted_pieces(link.b),
                        link.layout.empty() ? "same" : layout_text(link.layout));
  }
  for (const std::string& name : map.left_out_a) text += quoted_pieces({{name}}) + " = -\n";
  for (const std::string& name : map.left_out_b) text += "- = " + quoted_pieces({{name}}) + "\n";
  return text;
}

}  // namespace traindiff::compare
