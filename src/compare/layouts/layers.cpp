#include "compare/layouts/layers.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "compare/layouts/conventions.hpp"
#include "compare/layouts/layout_search.hpp"

namespace traindiff::compare {
namespace {

bool is_spatial(char role) { return role == 's' || role == 'f'; }
bool is_stacked(const NamedShape& tensor) { return tensor.use && tensor.use->loop; }

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

Shape shape_of(const LayerPart& part) { return View(part.weight->shape, part.ranges).shape(); }

// One role after another, such as "sio"; "" if a role's axes do not lie together.
std::string role_order(const std::string& axes) {
  std::string order;
  for (char role : axes) {
    if (is_spatial(role)) role = 's';
    if (role == '1' || (!order.empty() && order.back() == role)) continue;
    if (role == '?' || order.find(role) != std::string::npos) return "";
    order += role;
  }
  return order;
}

LayerPart describe(const NamedShape& tensor, std::vector<Piece::Range> ranges) {
  LayerPart part{.weight = &tensor, .ranges = std::move(ranges), .inputs = 1, .outputs = 1};
  const Shape shape = shape_of(part);
  const Use use = tensor.use.value_or(Use{});
  part.axes = (use.loop ? "1" : "") + use.axes;
  if (use.op == Use::kOther || use.op == Use::kAddition || part.axes.size() != shape.size() ||
      role_order(part.axes).empty()) {
    part.axes.clear();
    part.outputs = static_cast<int64_t>(element_count(shape));
    part.family = squeezed(shape).size() <= 1 ? "vector" : "other";
    return part;
  }
  Shape spatial;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (part.axes[axis] == 'i') part.inputs *= shape[axis];
    if (part.axes[axis] == 'o') part.outputs *= shape[axis];
    if (is_spatial(part.axes[axis]) && shape[axis] != 1) spatial.push_back(shape[axis]);
  }
  // A convolution of one position is a dense layer.
  part.family = fmt::format("{} [{}] from {}", use.op == Use::kEmbedding ? "embedding" : "linear",
                            fmt::join(spatial, " "), part.inputs);
  return part;
}

uint64_t outputs_of(const NamedShape& tensor) {
  const int64_t layers = is_stacked(tensor) ? tensor.shape[0] : 1;
  const std::vector<Piece::Range> first = {{0, 0, 1}};
  return layers * describe(tensor, is_stacked(tensor) ? first : decltype(first){}).outputs;
}

// By its name where that says it; else a vector that is added right after a layer is its bias.
const NamedShape* weight_of_bias(const MapSide& side, size_t index) {
  const NamedShape& bias = side.tensors[index];
  const std::string leaf = leaf_of(bias.name);
  const auto fits = [&](const NamedShape& weight) {
    const uint64_t size = element_count(bias.shape);
    const bool lacks_roles = weight.shape.size() > 1 && describe(weight, {}).axes.empty();
    return &weight != &bias && size > 0 &&
           (outputs_of(weight) == size || (lacks_roles && element_count(weight.shape) % size == 0));
  };
  if (const size_t at = bias.name.rfind("bias"); leaf.find("bias") != std::string::npos) {
    const NamedShape* weight = side.find(std::string(bias.name).replace(at, 4, "weight"));
    if (weight != nullptr && fits(*weight)) return weight;
  }
  const std::string role = usual_role(leaf);
  for (const NamedShape& weight : side.tensors) {
    if (role == "bias" && parent_of(weight.name) == parent_of(bias.name) &&
        usual_role(leaf_of(weight.name)) == "weight" && fits(weight)) {
      return &weight;
    }
  }
  const auto is_added = [](const NamedShape& each) {
    return each.use && each.use->op == Use::kAddition;
  };
  if (index == 0 || role == "weight" || !is_added(bias)) return nullptr;
  const NamedShape& before = side.tensors[index - 1];
  return fits(before) && !is_added(before) ? &before : nullptr;
}

void sort_fused_neighbours(std::vector<LayerPart>& layers) {
  const auto place = [](const LayerPart& part) { return place_in_fused(part.weight->name); };
  for (auto first = layers.begin(); first != layers.end();) {
    std::set<int> seen;
    auto end = first;
    while (end != layers.end() && place(*end) && seen.insert(*place(*end)).second) {
      ++end;
    }
    std::stable_sort(first, end,
                     [&](const LayerPart& x, const LayerPart& y) { return place(x) < place(y); });
    first = end == first ? end + 1 : end;
  }
}

// A dense layer next to a convolution may see channels and positions flattened into one axis.
void note_flattening(std::vector<LayerPart>& layers) {
  const auto op = [](const LayerPart* part) {
    return part == nullptr || part->axes.empty() ? Use::kOther : part->weight->use->op;
  };
  LayerPart* before = nullptr;
  for (LayerPart& layer : layers) {
    if (op(&layer) == Use::kDense && op(before) == Use::kConvolution) {
      layer.channels_before = before->outputs;
      layer.channels_last = before->weight->use->channels_last;
    } else if (op(&layer) == Use::kDense && op(before) == Use::kDense &&
               layer.inputs == before->inputs &&
               layer.inputs != before->outputs) {  // a second head
      layer.channels_before = before->channels_before;
      layer.channels_last = before->channels_last;
    } else if (op(&layer) == Use::kConvolution && op(before) == Use::kDense) {
      before->channels_after = layer.inputs;
      before->channels_last = layer.weight->use->channels_last;
    }
    if (op(&layer) != Use::kOther) before = &layer;
  }
}

// The two factors into which B's flattened axis splits, major first; none if it is not flattened.
Shape factors(int64_t size, int64_t channels, bool channels_last) {
  if (channels <= 1 || size <= channels || size % channels != 0) return {};
  return channels_last ? Shape{size / channels, channels} : Shape{channels, size / channels};
}

// `split` has the factors of the roles whose two halves change places.
Layout layout_by_roles(const LayerPart& a, const LayerPart& b, const std::map<char, Shape>& split) {
  const Shape shape = shape_of(b);
  Shape reshaped;
  std::map<char, std::vector<int64_t>> axes_of;
  std::vector<int64_t> flipped;
  const auto is_flipped = [](const std::string& axes) {
    return axes.find('f') != std::string::npos;
  };
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const char role = is_spatial(b.axes[axis]) ? 's' : b.axes[axis];
    const auto place = static_cast<int64_t>(reshaped.size());
    if (const auto halves = split.find(role); halves != split.end()) {
      reshaped.insert(reshaped.end(), halves->second.begin(), halves->second.end());
      axes_of[role] = {place + 1, place};
      continue;
    }
    reshaped.push_back(shape[axis]);
    axes_of[role].push_back(place);
    if (role == 's' && shape[axis] > 1 && is_flipped(a.axes) != is_flipped(b.axes))
      flipped.push_back(place);
  }
  std::vector<int64_t> order;
  for (const char role : role_order(a.axes) + "1iso") {
    order.insert(order.end(), axes_of[role].begin(), axes_of[role].end());
    axes_of[role].clear();
  }
  Layout layout;
  if (reshaped != shape) layout.push_back({LayoutStep::kReshape, reshaped});
  if (!flipped.empty()) layout.push_back({LayoutStep::kFlip, flipped});
  if (!View(reshaped, {}, {{LayoutStep::kTranspose, order}}).is_identity()) {
    layout.push_back({LayoutStep::kTranspose, order});
  }
  return layout;
}

}  // namespace

std::optional<Piece> LayerPart::bias_piece() const {
  if (bias == nullptr) return std::nullopt;
  Piece piece{bias->name};
  const size_t stack_axes = is_stacked(*weight) ? 1 : 0;
  for (const auto& [axis, begin, end] : ranges) {
    const size_t own = axis < stack_axes ? 0 : stack_axes;
    const bool cuts_outputs = axis < stack_axes || axes.empty() || axis == axes.find('o');
    if (!cuts_outputs || own >= bias->shape.size()) return std::nullopt;
    const int64_t size = bias->shape[own];
    const int64_t total = weight->shape[axis];
    if (begin * size % total != 0 || end * size % total != 0) return std::nullopt;
    piece.ranges.push_back({own, begin * size / total, end * size / total});
  }
  return piece;
}

std::optional<LayerPart> LayerPart::outputs_from(int64_t skipped, int64_t count) const {
  const size_t axis = axes.find('o');
  if (axis == std::string::npos) return std::nullopt;
  const int64_t within = outputs / weight->shape[axis];
  if (skipped % within != 0 || count % within != 0) return std::nullopt;
  LayerPart part = *this;
  part.ranges.push_back({axis, skipped / within, (skipped + count) / within});
  part.outputs = count;
  return part;
}

std::vector<LayerPart> layers_of(const MapSide& side) {
  std::map<const NamedShape*, const NamedShape*> bias_of;
  std::set<const NamedShape*> biases;
  for (size_t i = 0; i < side.tensors.size(); ++i) {
    const NamedShape* weight = weight_of_bias(side, i);
    if (weight != nullptr && !biases.contains(weight) &&
        bias_of.emplace(weight, &side.tensors[i]).second) {
      biases.insert(&side.tensors[i]);
    }
  }
  std::vector<LayerPart> layers;
  size_t loop_start = 0;
  for (const NamedShape& tensor : side.tensors) {
    if (biases.contains(&tensor)) continue;
    if (layers.empty() || !is_stacked(*layers.back().weight) || !is_stacked(tensor) ||
        layers.back().weight->use->loop != tensor.use->loop) {
      loop_start = layers.size();
    }
    for (int64_t i = 0; i < (is_stacked(tensor) ? tensor.shape[0] : 1); ++i) {
      const std::vector<Piece::Range> one = {{0, i, i + 1}};
      layers.push_back(describe(tensor, is_stacked(tensor) ? one : decltype(one){}));
      layers.back().bias = bias_of[&tensor];
    }
    if (!is_stacked(tensor)) continue;
    std::stable_sort(layers.begin() + static_cast<ptrdiff_t>(loop_start), layers.end(),
                     [](const LayerPart& x, const LayerPart& y) {
                       return x.ranges[0].begin < y.ranges[0].begin;
                     });
  }
  sort_fused_neighbours(layers);
  note_flattening(layers);
  return layers;
}

std::vector<LayerLayout> layer_layouts(const LayerPart& a, const LayerPart& b) {
  std::vector<LayerLayout> found;
  if (a.axes.empty() || b.axes.empty()) {
    for (Layout& layout : axis_layouts(shape_of(b), shape_of(a)))
      found.push_back({std::move(layout)});
    // Without roles, the layouts that give the very same shape are by far the likeliest.
    std::stable_partition(found.begin(), found.end(), [&](const LayerLayout& each) {
      return squeezed(View(shape_of(b), {}, each.weight).shape()) == squeezed(shape_of(a));
    });
    if (found.empty()) found.emplace_back();
    return found;
  }
  const auto has_one = [&](char role) {
    return std::count(b.axes.begin(), b.axes.end(), role) == 1;
  };
  const bool may_differ = a.channels_last != b.channels_last;
  const Shape inputs =
      may_differ && has_one('i') ? factors(b.inputs, b.channels_before, b.channels_last) : Shape{};
  const Shape outputs =
      may_differ && has_one('o') ? factors(b.outputs, b.channels_after, b.channels_last) : Shape{};
  for (const bool splits_inputs : {true, false}) {
    for (const bool splits_outputs : {true, false}) {
      if ((splits_inputs && inputs.empty()) || (splits_outputs && outputs.empty())) continue;
      std::map<char, Shape> split;
      if (splits_inputs) split['i'] = inputs;
      if (splits_outputs) split['o'] = outputs;
      found.push_back({layout_by_roles(a, b, split)});
      if (splits_outputs)
        found.back().bias = {{LayoutStep::kReshape, outputs}, {LayoutStep::kTranspose, {1, 0}}};
    }
  }
  return found;
}

}  // namespace traindiff::compare
