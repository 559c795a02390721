#include "commands/sweep/row_gaps.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "compare/passes/gap.hpp"

namespace traindiff::commands {
namespace {

using compare::Array;
using compare::Node;
using compare::Pass;
using compare::PassLog;
using compare::Slice;
using Variant = note::VariedRows::Variant;

int64_t rows_of(const Pass& pass) { return static_cast<int64_t>(pass.varied->rows.size()); }

// In a batch of the same size, with the row in its place, the same kernels run. Only those whose
// sizes follow the data, as in a mixture of experts, can still round otherwise.
double largest_rounding(const PassLog& log, const Pass& own, const Pass& varied) {
  const bool is_in_place =
      varied.varied->variant == Variant::kBeside && rows_of(own) == rows_of(varied);
  const double epsilon = std::min(log.epsilon(), compare::epsilon_of(DType::kBFloat16));
  const double single = compare::epsilon_of(DType::kFloat32);
  const bool is_quantized = log.epsilon() > epsilon;  // Sums of integers are exact.
  if (epsilon > single && !is_quantized) return (is_in_place ? 2 : 16) * epsilon;
  return (is_in_place ? 128 : 4096) * std::min(epsilon, single);
}

const Array* output_named(const Pass& pass, const std::string& name) {
  const auto found = std::find_if(pass.outputs.begin(), pass.outputs.end(),
                                  [&](const Array& it) { return it.name == name; });
  return found == pass.outputs.end() ? nullptr : &*found;
}

// A call with its variants.
class Family {
 public:
  Family(const PassLog& log, std::span<const Pass> passes)
      : log_(log), own_(passes.front()), variants_(passes.subspan(1)) {}

  bool repeats() const {
    return std::all_of(variants_.begin(), variants_.end(), [&](const Pass& pass) {
      return pass.varied->variant != Variant::kAgain ||
             std::equal(own_.outputs.begin(), own_.outputs.end(), pass.outputs.begin(),
                        pass.outputs.end(),
                        [](const Array& a, const Array& b) { return a.digest == b.digest; });
    });
  }

  std::vector<RowChange> changes() const {
    std::vector<RowChange> found;
    for (const Pass& pass : variants_) {
      std::optional<RowChange> worst;
      for (const Array& output : own_.outputs) measure(pass, output, worst);
      if (worst) found.push_back(*worst);
    }
    return found;
  }

 private:
  // The axis that shrinks and grows with the batch. A loss has none.
  std::optional<size_t> row_axis(const Array& output) const {
    const auto resized = std::find_if(variants_.begin(), variants_.end(),
                                      [&](const Pass& it) { return rows_of(it) != rows_of(own_); });
    const Array* other = resized == variants_.end() ? nullptr : output_named(*resized, output.name);
    if (other != nullptr && other->shape == output.shape) return std::nullopt;
    const Array& wider = other != nullptr && rows_of(*resized) > rows_of(own_) ? *other : output;
    const int64_t rows = &wider == other ? rows_of(*resized) : rows_of(own_);
    for (size_t i = 0; i < wider.shape.size(); ++i) {
      const size_t axis =
          (i + (wider.shape.size() > 2 ? own_.varied->axis : 0)) % wider.shape.size();
      const bool is_fixed = other != nullptr && other->shape.size() == output.shape.size() &&
                            other->shape[axis] == output.shape[axis];
      if (wider.shape[axis] == rows && !is_fixed) return axis;
    }
    return std::nullopt;
  }

  compare::Values row_of(const Pass& pass, const Array& output, size_t axis, int64_t row) const {
    if (rows_of(pass) == 1) return log_.read(output);
    const bool has_axis = axis < output.shape.size() && output.shape[axis] == rows_of(pass);
    return has_axis ? log_.read(output, compare::along(output.shape, axis, row))
                    : compare::Values();
  }

  void measure(const Pass& pass, const Array& output, std::optional<RowChange>& worst) const {
    const Array* other = output_named(pass, output.name);
    const std::optional<size_t> axis = row_axis(output);
    if (other == nullptr || !axis) return;
    const double usual =
        compare::gap_between(log_.read(output), log_.read(output)).norm / std::sqrt(rows_of(own_));
    for (int64_t place = 0; place < rows_of(pass); ++place) {
      const int64_t row = std::stoll(pass.varied->rows[place]);
      const compare::Values before = row < 0 ? compare::Values() : row_of(own_, output, *axis, row);
      const compare::Values after = row_of(pass, *other, *axis, place);
      if (before.empty() || before.size() != after.size()) continue;
      const compare::Gap between = compare::gap_between(before, after);
      const double gap = between.share(usual);
      if (worst && gap <= worst->gap) continue;
      worst = {
          *pass.varied,  own_.model, output.name,     row,
          rows_of(own_), gap,        between.max_abs, gap > largest_rounding(log_, own_, pass)};
    }
  }

  const PassLog& log_;
  const Pass& own_;
  std::span<const Pass> variants_;
};

// The least over all the ways in which the row may lie in the two tensors. One that has no rows is
// compared whole. Nothing where the sizes do not fit.
std::optional<double> gap_at(const PassLog& log, const Pass& own, const Pass& varied,
                             const Array& a, const Array& b, int64_t row) {
  const Words& rows = varied.varied->rows;
  const int64_t place = std::find(rows.begin(), rows.end(), std::to_string(row)) - rows.begin();
  const bool is_time_major = own.varied->axis == 1;
  std::vector<Slice> in_a = compare::slices_of_row(a.shape, {rows_of(own), 0, is_time_major}, row);
  std::vector<Slice> in_b =
      compare::slices_of_row(b.shape, {rows_of(varied), 0, is_time_major}, place);
  in_a.push_back(compare::whole(a.shape));
  in_b.push_back(compare::whole(b.shape));
  std::optional<double> least;
  for (const Slice& left : in_a) {
    for (const Slice& right : in_b) {
      if (left.size() != right.size() || least == 0.0) continue;
      least = std::min(least.value_or(HUGE_VAL),
                       compare::gap_between(log.read(a, left), log.read(b, right)).share());
    }
  }
  return least;
}

// The two calls run the same code, but perhaps not always the same ops.
std::map<std::string, const Node*> by_place(const Pass& pass) {
  std::map<std::string, int> counts;
  std::map<std::string, const Node*> nodes;
  for (const Node& node : pass.nodes) {
    const std::string place = node.is_of_layer() ? node.key : node.layer + " " + node.op;
    nodes[place + " " + std::to_string(counts[place]++)] = &node;
  }
  return nodes;
}

}  // namespace

RowSurvey survey_rows(const PassLog& log) {
  RowSurvey survey;
  const std::vector<Pass>& passes = log.passes();
  const auto is_own = [](const Pass& pass) {
    return pass.varied && pass.varied->variant == Variant::kOwn;
  };
  std::map<int64_t, std::vector<std::vector<RowChange>>> by_call;
  for (auto first = std::find_if(passes.begin(), passes.end(), is_own); first != passes.end();) {
    const auto end = std::find_if(first + 1, passes.end(), is_own);
    const Family family(log, {first, end});
    if (!family.repeats()) {
      add_once(survey.unrepeatable, first->model);
    } else if (std::vector<RowChange> changes = family.changes(); !changes.empty()) {
      by_call[first->varied->call].push_back(std::move(changes));
    }
    first = end;
  }
  // Where the batch may lie along either axis, it is the one that shows no leak: the other is time.
  for (const auto& [call, axes] : by_call) {
    const auto sound =
        std::find_if(axes.begin(), axes.end(), [](const std::vector<RowChange>& changes) {
          return std::none_of(changes.begin(), changes.end(),
                              [](const RowChange& it) { return it.is_leak; });
        });
    const std::vector<RowChange>& chosen = sound == axes.end() ? axes.front() : *sound;
    survey.changes.insert(survey.changes.end(), chosen.begin(), chosen.end());
  }
  return survey;
}

std::optional<RowCulprit> find_row_culprit(const PassLog& log, const RowChange& change) {
  if (log.passes().size() < 2) return std::nullopt;
  const Pass& own = log.passes()[0];
  const Pass& varied = log.passes()[1];
  const double least =
      change.is_leak ? std::min(largest_rounding(log, own, varied), change.gap / 2) : 0;
  const std::map<std::string, const Node*> counterparts = by_place(varied);
  std::map<const Node*, std::string> places;
  for (const auto& [place, node] : by_place(own)) places[node] = place;
  // Back from the outputs, through all that is not seen to be unchanged.
  std::set<size_t> waiting;
  for (size_t i = 0; i < own.nodes.size(); ++i) {
    const std::optional<Array>& value = own.nodes[i].value;
    if (value && std::any_of(own.outputs.begin(), own.outputs.end(),
                             [&](const Array& it) { return it.digest == value->digest; }))
      waiting.insert(i);
  }
  if (!own.nodes.empty()) waiting.insert(own.nodes.size() - 1);
  const Node* first = nullptr;
  while (!waiting.empty()) {
    const Node& node = own.nodes[waiting.extract(std::prev(waiting.end())).value()];
    const auto other = counterparts.find(places.at(&node));
    std::optional<double> gap;
    if (node.value && other != counterparts.end() && other->second->value && !node.is_view)
      gap = gap_at(log, own, varied, *node.value, *other->second->value, change.row);
    if (gap && *gap <= least) continue;
    if (gap && node.role != Node::Role::kInput) first = &node;
    waiting.insert(node.sources.begin(), node.sources.end());
  }
  if (first == nullptr) return std::nullopt;
  return RowCulprit{first->layer, first->op, first->stack, own.layer(first->layer)};
}

}  // namespace traindiff::commands
