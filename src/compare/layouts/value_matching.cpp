#include "compare/layouts/value_matching.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "compare/layouts/layout_search.hpp"

namespace traindiff::compare {
namespace {

// A second candidate must be this many times as far as the first.
constexpr double kClearLead = 3;
// In fewer values, chance comes too near to count for anything but equality.
constexpr uint64_t kFewValues = 8;
constexpr double kNearlyEqual = 1e-3;

// One of `count` equal parts along an axis; the whole where `count` is 1.
struct Part {
  const NamedShape* tensor = nullptr;
  size_t axis = 0;
  int64_t count = 1;
  int64_t index = 0;

  Piece piece() const {
    if (count == 1) return {tensor->name};
    const int64_t size = tensor->shape[axis] / count;
    return {tensor->name, {{axis, index * size, (index + 1) * size}}};
  }
  Shape shape() const { return View(tensor->shape, piece().ranges).shape(); }
  bool excludes(const Part& other) const {
    return tensor == other.tensor &&
           (axis != other.axis || count != other.count || index == other.index);
  }
  auto order() const { return std::tuple(count, tensor, axis, index); }
};

struct Candidate {
  Part a;
  Part b;
  FoundLayout found;
};

enum class Stage : uint8_t { kWhole, kParts, kFlattened };

// Fused projections and gates, tables in chunks, and layers that are stacked for a scan.
std::vector<Part> parts_of(const NamedShape& tensor, Stage stage) {
  std::vector<Part> parts = {{&tensor}};
  const Shape& shape = tensor.shape;
  for (size_t axis = 0; stage == Stage::kParts && axis < shape.size(); ++axis) {
    if (axis > 1 && axis + 1 != shape.size()) continue;
    std::set<int64_t> counts = {2, 3, 4, 8};
    if (axis == 0 && shape.size() > 1 && shape[0] <= 128) counts.insert(shape[0]);
    for (const int64_t count : counts) {
      for (int64_t i = 0; count > 1 && shape[axis] % count == 0 && i < count; ++i) {
        parts.push_back({&tensor, axis, count, i});
      }
    }
  }
  return parts;
}

class ValueMatcher {
 public:
  ValueMatcher(const MapSide& a, const MapSide& b, TensorMap& map) : a_(a), b_(b), map_(map) {}

  void match(Stage stage) {
    std::vector<Candidate> candidates = find_candidates(stage);
    std::sort(candidates.begin(), candidates.end(), [](const Candidate& x, const Candidate& y) {
      return std::tuple(x.found.distance > 0, x.a.count * x.b.count, x.found.distance, x.a.order(),
                        x.b.order()) < std::tuple(y.found.distance > 0, y.a.count * y.b.count,
                                                  y.found.distance, y.a.order(), y.b.order());
    });
    std::vector<bool> is_out(candidates.size());
    for (size_t i = 0; i < candidates.size(); ++i) {
      if (is_out[i]) continue;
      const Candidate& best = candidates[i];
      const Candidate* rival = nullptr;
      for (size_t j = i + 1; j < candidates.size(); ++j) {
        const Candidate& other = candidates[j];
        if (is_out[j] || !(best.a.excludes(other.a) || best.b.excludes(other.b))) continue;
        is_out[j] = true;
        // Copies are equally near, and either will do.
        const double apart = other.found.distance;
        if (apart != best.found.distance && apart < kClearLead * best.found.distance &&
            other.a.count == best.a.count && other.b.count == best.b.count && rival == nullptr) {
          rival = &other;
        }
      }
      if (rival != nullptr) {
        map_.ambiguities.add(
            finding::AmbiguousPair{{best.a.piece().text(), best.b.piece().text()},
                                   {rival->a.piece().text(), rival->b.piece().text()}});
      }
      map_.links.push_back(
          {{best.a.piece()}, {best.b.piece()}, best.found.layout, MatchedBy::kValue});
    }
  }

 private:
  struct Wanted {
    Part part;
    Shape shape;
    Fingerprint fingerprint;
  };

  // Only fingerprints are kept, and one tensor of B at a time, so the models need not fit in
  // memory.
  std::vector<Candidate> find_candidates(Stage stage) {
    std::multimap<uint64_t, Wanted> wanted;
    for (const NamedShape& tensor : a_.tensors) {
      if (map_.has_a(tensor.name)) continue;
      const Values values = a_.read(tensor.name);
      for (const Part& part : parts_of(tensor, stage)) {
        const View view(tensor.shape, part.piece().ranges);
        Fingerprint fingerprint(values, view);
        if (fingerprint.is_constant()) continue;
        wanted.emplace(view.size(), Wanted{part, view.shape(), std::move(fingerprint)});
      }
    }
    std::vector<Candidate> candidates;
    for (const NamedShape& tensor : b_.tensors) {
      if (wanted.empty() || map_.has_b(tensor.name)) continue;
      const Values values = b_.read(tensor.name);
      for (const Part& part : parts_of(tensor, stage)) {
        const Shape shape = part.shape();
        for (auto [each, end] = wanted.equal_range(element_count(shape)); each != end; ++each) {
          const Wanted& other = each->second;
          if (part.count > 1 && other.part.count > 1) continue;
          const std::optional<FoundLayout> found =
              nearest_layout(other.fingerprint, values, tensor.shape, part.piece(),
                             layouts(stage, shape, other.shape));
          if (found && (each->first >= kFewValues || found->distance < kNearlyEqual)) {
            candidates.push_back({other.part, part, *found});
          }
        }
      }
    }
    return candidates;
  }

  const std::vector<Layout>& layouts(Stage stage, const Shape& from, const Shape& to) {
    const bool flattened = stage == Stage::kFlattened;
    const auto [known, is_new] = layouts_.try_emplace({flattened, from, to});
    if (is_new) known->second = flattened ? flattening_layouts(from, to) : axis_layouts(from, to);
    return known->second;
  }

  const MapSide& a_;
  const MapSide& b_;
  TensorMap& map_;
  std::map<std::tuple<bool, Shape, Shape>, std::vector<Layout>> layouts_;
};

}  // namespace

void match_by_value(const MapSide& a, const MapSide& b, TensorMap& map) {
  ValueMatcher matcher(a, b, map);
  for (const Stage stage : {Stage::kWhole, Stage::kParts, Stage::kFlattened}) matcher.match(stage);
}

bool find_layout_by_value(const MapSide& a, const MapSide& b, Link& link) {
  const Values wanted = read_pieces(a, link.a);
  const std::optional<FoundLayout> found = nearest_layout(
      wanted, a.shape_of(link.a.front()), read_pieces(b, link.b), b.shape_of(link.b.front()));
  if (found) link.layout = found->layout;
  return found.has_value();
}

Values read_pieces(const MapSide& side, const std::vector<Piece>& pieces, const Layout& layout) {
  Values sum;
  for (const Piece& piece : pieces) {
    Values part =
        View(side.find(piece.name)->shape, piece.ranges, layout).gather(side.read(piece.name));
    if (!sum.empty())
      std::transform(sum.begin(), sum.end(), part.begin(), part.begin(), std::plus());
    sum = std::move(part);
  }
  return sum;
}

}  // namespace traindiff::compare
