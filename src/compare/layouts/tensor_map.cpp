#include "compare/layouts/tensor_map.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"

namespace traindiff::compare {
namespace {

bool names(const std::vector<Link>& links, std::vector<Piece> Link::*side,
           const std::string& name) {
  return std::any_of(links.begin(), links.end(), [&](const Link& link) {
    return std::any_of((link.*side).begin(), (link.*side).end(),
                       [&](const Piece& piece) { return piece.name == name; });
  });
}

size_t last_separator(const std::string& name) { return name.find_last_of("./"); }

// Flax NNX may end a name with the attribute that holds the array.
std::string without_value(const std::string& name) {
  return name.ends_with(".value") ? name.substr(0, name.size() - 6) : name;
}

}  // namespace

const NamedShape* MapSide::find(const std::string& name) const {
  const auto found = std::find_if(tensors.begin(), tensors.end(),
                                  [&](const NamedShape& each) { return each.name == name; });
  return found == tensors.end() ? nullptr : &*found;
}

Shape MapSide::shape_of(const Piece& piece) const {
  return View(find(piece.name)->shape, piece.ranges).shape();
}

bool TensorMap::has_a(const std::string& name) const {
  return left_out_a.contains(name) || names(links, &Link::a, name);
}

bool TensorMap::has_b(const std::string& name) const {
  return left_out_b.contains(name) || names(links, &Link::b, name);
}

std::vector<std::string> unmapped(const TensorMap& map, const MapSide& side,
                                  std::vector<Piece> Link::*pieces) {
  std::map<std::string, std::vector<Piece>> mapped;
  for (const Link& link : map.links) {
    for (const Piece& piece : link.*pieces) mapped[piece.name].push_back(piece);
  }
  const auto is_covered = [&](const NamedShape& tensor) {
    const std::vector<Piece>& own = mapped[tensor.name];
    if (own.empty() || own.front().ranges.empty()) return !own.empty();
    std::vector<bool> covered(element_count(tensor.shape));
    for (const Piece& piece : own) {
      for (const uint64_t index : View(tensor.shape, piece.ranges).indices()) covered[index] = true;
    }
    return std::find(covered.begin(), covered.end(), false) == covered.end();
  };
  const std::set<std::string>& left_out = pieces == &Link::a ? map.left_out_a : map.left_out_b;
  std::vector<std::string> missing;
  for (const NamedShape& tensor : side.tensors) {
    if (!left_out.contains(tensor.name) && !is_covered(tensor)) missing.push_back(tensor.name);
  }
  return missing;
}

void sort_links(TensorMap& map, const MapSide& a) {
  std::map<std::string, size_t> places;
  for (const NamedShape& tensor : a.tensors) places.emplace(tensor.name, places.size());
  const auto place = [&](const Link& link) {
    const Piece& piece = link.a.front();
    return std::pair(places[piece.name], piece.ranges.empty() ? 0 : piece.ranges.front().begin);
  };
  std::stable_sort(map.links.begin(), map.links.end(),
                   [&](const Link& left, const Link& right) { return place(left) < place(right); });
}

std::string pieces_text(const std::vector<Piece>& pieces) {
  std::vector<std::string> texts;
  texts.reserve(pieces.size());
  for (const Piece& piece : pieces) texts.push_back(piece.text());
  return joined(texts, " + ");
}

void list_left_out(const TensorMap& map, Report& report) {
  std::vector<std::string> left_out(map.left_out_a.begin(), map.left_out_a.end());
  left_out.insert(left_out.end(), map.left_out_b.begin(), map.left_out_b.end());
  report.skipped.add_names<finding::LeftOutByMap>(left_out);
}

ResultTable map_table(const TensorMap& map) {
  constexpr size_t kBriefRows = 5;
  ResultTable table{
      .key = "map",
      .title = "Map",
      .columns = {{"a", "in A"}, {"b", "in B"}, {"layout", "layout"}, {"matched_by", "paired by"}}};
  std::set<std::string> shown;
  for (const Link& link : map.links) {
    const std::string layout = layout_text(link.layout);
    const bool is_new = shown.size() < kBriefRows && shown.insert(layout).second;
    table.rows.push_back(
        {{pieces_text(link.a), pieces_text(link.b), layout, spelling(link.matched_by)},
         is_new || map.links.size() <= kBriefRows + 1});
  }
  return table;
}

std::string parent_of(const std::string& name) {
  const std::string own = without_value(name);
  return last_separator(own) == std::string::npos ? "" : own.substr(0, last_separator(own));
}

std::string leaf_of(const std::string& name) {
  const std::string own = without_value(name);
  return own.substr(last_separator(own) + 1);
}

}  // namespace traindiff::compare
