#include "compare/layouts/relaid_comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "compare/layouts/conventions.hpp"
#include "compare/layouts/layout_search.hpp"
#include "compare/layouts/value_matching.hpp"

namespace traindiff::compare {
namespace {

class CheckpointSide {
 public:
  explicit CheckpointSide(const formats::Checkpoint& checkpoint) : checkpoint_(checkpoint) {
    for (const Tensor& tensor : checkpoint.tensors) {
      if (!tensor.values) {
        throw Error(checkpoint.label + " is a hash list, and matching layouts needs the values");
      }
      tensors_[tensor.name] = &tensor;
      side.tensors.push_back({tensor.name, tensor.shape});
    }
    side.read = [this](const std::string& name) {
      Values values = read_values(tensor(name));
      // The real parts are enough to recognise a complex tensor.
      const size_t parts = encoding_of(tensor(name).dtype).parts;
      for (size_t i = 0; parts > 1 && i < values.size() / parts; ++i) values[i] = values[i * parts];
      values.resize(values.size() / parts);
      return values;
    };
  }
  CheckpointSide(const CheckpointSide&) = delete;

  const Tensor& tensor(const std::string& name) const { return *tensors_.at(name); }

  // The pieces as a tensor, which is read only when it is compared.
  Tensor relaid(const std::vector<Piece>& pieces, const Layout& layout, Tensor like) const {
    const Tensor& whole = tensor(pieces.front().name);
    const View view(whole.shape, pieces.front().ranges, layout);
    if (pieces.size() > 1) {
      if (!is_encodable(whole.dtype) || encoding_of(whole.dtype).parts > 1) {
        throw Error(pieces_text(pieces) + ": only real floating-point tensors can be added");
      }
      return tensor_in_memory(like.name, whole.dtype, like.shape,
                              read_pieces(side, pieces, layout));
    }
    like.dtype = whole.dtype;
    like.origin = whole.origin;
    const size_t size = dtype_size(whole.dtype);
    like.values =
        view.is_identity() ? whole.values : streamed(view.size() * size, [whole, view, size] {
          return [bytes = read_start(*whole.values, byte_size(whole)), indices = view.indices(),
                  size, done = uint64_t{0}](MutableBytes out) mutable {
            for (std::byte& each : out) {
              each = static_cast<std::byte>(bytes[indices[done / size] * size + done % size]);
              ++done;
            }
          };
        });
    return like;
  }

  formats::Checkpoint without_tensors() const {
    return {.label = checkpoint_.label,
            .format = checkpoint_.format,
            .unreadable = checkpoint_.unreadable};
  }

  MapSide side;

 private:
  const formats::Checkpoint& checkpoint_;
  std::map<std::string, const Tensor*> tensors_;
};

class CheckpointMatcher {
 public:
  CheckpointMatcher(const MapSide& a, const MapSide& b) : a_(a), b_(b) {}

  TensorMap match(const MapFile& given) && {
    std::vector<Link> open;
    map_ = given.resolve(a_, b_, open);
    for (Link& link : open) add(std::move(link));
    // By name first: two layers that have changed places are a difference.
    pair_rest(MatchedBy::kName,
              [](const NamedShape& x, const NamedShape& y) { return x.name == y.name; });
    match_by_value(a_, b_, map_);
    pair_within_layers();
    pair_rest(MatchedBy::kValue,
              [&](const NamedShape& x, const NamedShape& y) { return are_one_constant(x, y); });
    pair_rest(MatchedBy::kShape, [&](const NamedShape& x, const NamedShape& y) {
      return is_last_of_its_size(x, a_, &TensorMap::has_a) &&
             is_last_of_its_size(y, b_, &TensorMap::has_b);
    });
    link_copies(a_, &Link::a, &TensorMap::has_a);
    link_copies(b_, &Link::b, &TensorMap::has_b);
    sort_links(map_, a_);
    return std::move(map_);
  }

 private:
  using Has = bool (TensorMap::*)(const std::string&) const;

  // Unrelated values are compared in the plainest layout that their shapes allow.
  void add(Link link) {
    if (!find_layout_by_value(a_, b_, link)) {
      const std::vector<Layout> layouts =
          axis_layouts(b_.shape_of(link.b.front()), a_.shape_of(link.a.front()));
      const auto keeps_axes = std::find_if(layouts.begin(), layouts.end(), [&](const Layout& each) {
        return View(b_.shape_of(link.b.front()), {}, each).shape() == a_.shape_of(link.a.front());
      });
      if (keeps_axes != layouts.end()) link.layout = *keeps_axes;
    }
    map_.links.push_back(std::move(link));
  }

  std::vector<const NamedShape*> rest_of(const MapSide& side, Has has) const {
    std::vector<const NamedShape*> rest;
    for (const NamedShape& tensor : side.tensors) {
      if (!(map_.*has)(tensor.name)) rest.push_back(&tensor);
    }
    return rest;
  }

  void pair_rest(MatchedBy matched_by,
                 const std::function<bool(const NamedShape&, const NamedShape&)>& fit) {
    std::vector<const NamedShape*> of_b = rest_of(b_, &TensorMap::has_b);
    for (const NamedShape* x : rest_of(a_, &TensorMap::has_a)) {
      const auto y = std::find_if(of_b.begin(), of_b.end(), [&](const NamedShape* each) {
        return element_count(x->shape) == element_count(each->shape) && fit(*x, *each);
      });
      if (y == of_b.end()) continue;
      add({{{x->name}}, {{(*y)->name}}, {}, matched_by});
      of_b.erase(y);
    }
  }

  // Such as a bias of zeros beside a weight that was recognised, whole or in parts.
  void pair_within_layers() {
    std::vector<Link> found;
    for (const Link& link : map_.links) {
      const std::vector<Piece> of_a = siblings(a_, link.a.front(), &TensorMap::has_a);
      const std::vector<Piece> of_b = siblings(b_, link.b.front(), &TensorMap::has_b);
      for (const Piece& x : of_a) {
        for (const Piece& y : of_b) {
          const auto is_taken = [&](const Link& each) {
            return each.a.front() == x || each.b.front() == y;
          };
          if (role_of(x.name) == role_of(y.name) && !role_of(x.name).empty() &&
              element_count(a_.shape_of(x)) == element_count(b_.shape_of(y)) &&
              std::none_of(found.begin(), found.end(), is_taken)) {
            found.push_back({{x}, {y}, {}, MatchedBy::kLayer});
          }
        }
      }
    }
    for (Link& link : found) add(std::move(link));
  }

  static std::string role_of(const std::string& name) {
    return leaf_of(name).find("bias") != std::string::npos ? "bias" : usual_role(leaf_of(name));
  }

  std::vector<Piece> siblings(const MapSide& side, const Piece& piece, Has has) const {
    std::vector<Piece> found;
    for (const NamedShape& tensor : side.tensors) {
      if (parent_of(tensor.name) != parent_of(piece.name) || (map_.*has)(tensor.name)) continue;
      if (piece.ranges.empty()) {
        found.push_back({tensor.name});
      } else if (const auto& [axis, begin, end] = piece.ranges.front();
                 tensor.shape == Shape{side.find(piece.name)->shape[axis]}) {
        found.push_back({tensor.name, {{0, begin, end}}});
      }
    }
    return found;
  }

  bool are_one_constant(const NamedShape& x, const NamedShape& y) const {
    const Values values = a_.read(x.name);
    return is_constant(values) && values == b_.read(y.name);
  }

  bool is_last_of_its_size(const NamedShape& tensor, const MapSide& side, Has has) const {
    const std::vector<const NamedShape*> rest = rest_of(side, has);
    return !is_counter(tensor.name) &&
           std::count_if(rest.begin(), rest.end(), [&](const NamedShape* each) {
             return element_count(each->shape) == element_count(tensor.shape);
           }) == 1;
  }

  // A tied weight is stored once by one format and under each of its names by another.
  void link_copies(const MapSide& side, std::vector<Piece> Link::*pieces, Has has) {
    for (const NamedShape* tensor : rest_of(side, has)) {
      const Values values = side.read(tensor->name);
      const auto original =
          std::find_if(map_.links.begin(), map_.links.end(), [&](const Link& link) {
            const Piece& piece = (link.*pieces).front();
            return tensor->shape.size() > 1 && piece.ranges.empty() &&
                   side.shape_of(piece) == tensor->shape && !is_constant(values) &&
                   side.read(piece.name) == values;
          });
      if (original == map_.links.end()) continue;
      Link link = *original;
      link.*pieces = {{tensor->name}};
      link.matched_by = MatchedBy::kTie;
      map_.links.push_back(std::move(link));
    }
  }

  const MapSide& a_;
  const MapSide& b_;
  TensorMap map_;
};

void add_unmapped(const CheckpointSide& from, const std::vector<std::string>& names,
                  formats::Checkpoint& to, std::vector<std::string>& skipped) {
  for (const std::string& name : names) {
    const bool is_idle_twin = !twin_bias(name).empty() && norm(from.side.read(name)) == 0;
    if (is_idle_twin || (is_counter(name) && element_count(from.tensor(name).shape) == 1)) {
      skipped.push_back(name);
    } else {
      to.tensors.push_back(from.tensor(name));
    }
  }
}

// By value, a model with its queries and keys exchanged matches as well as a sound one.
void warn_of_exchanged_names(const TensorMap& map, Report& report) {
  for (const Link& link : map.links) {
    const std::optional<int> in_a = place_in_fused(link.a.front().name);
    const std::optional<int> in_b = place_in_fused(link.b.front().name);
    if (link.matched_by == MatchedBy::kValue && in_a && in_b && in_a != in_b) {
      report.warnings.add(finding::NamesExchanged{{pieces_text(link.a), pieces_text(link.b)}});
    }
  }
}

}  // namespace

Report compare_across_layouts(const formats::Checkpoint& a, const formats::Checkpoint& b,
                              const MapFile& given, const CompareOptions& options) {
  const CheckpointSide of_a(a);
  const CheckpointSide of_b(b);
  const TensorMap map = CheckpointMatcher(of_a.side, of_b.side).match(given);
  formats::Checkpoint relaid_a = of_a.without_tensors();
  formats::Checkpoint relaid_b = of_b.without_tensors();
  std::set<std::string> names;
  for (const Link& link : map.links) {
    Tensor like{.name = pieces_text(link.a), .shape = of_a.side.shape_of(link.a.front())};
    if (!names.insert(like.name).second) like.name += " as " + pieces_text(link.b);
    relaid_a.tensors.push_back(of_a.relaid(link.a, {}, like));
    relaid_b.tensors.push_back(of_b.relaid(link.b, link.layout, like));
  }
  std::vector<std::string> idle;
  add_unmapped(of_a, unmapped(map, of_a.side, &Link::a), relaid_a, idle);
  const size_t linked = relaid_b.tensors.size();
  add_unmapped(of_b, unmapped(map, of_b.side, &Link::b), relaid_b, idle);
  for (size_t i = linked; i < relaid_b.tensors.size(); ++i) {
    if (map.has_a(relaid_b.tensors[i].name)) relaid_b.tensors[i].name += " (in B)";
  }

  Report report = compare_checkpoints(relaid_a, relaid_b, options);
  report.tables.push_back(map_table(map));
  report.skipped.add_names<finding::IdleTensors>(idle);
  list_left_out(map, report);
  warn_of_exchanged_names(map, report);
  if (!map.ambiguities.empty()) {
    make_inconclusive(report, map.ambiguities.front(), finding::CannotPairByValue());
  } else if (auto* agreement = report.headline.as<finding::CheckpointsAgree>()) {
    agreement->under_map = true;
  }
  return report;
}

}  // namespace traindiff::compare
