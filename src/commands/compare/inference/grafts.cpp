#include "commands/compare/inference/grafts.hpp"

#include <algorithm>
#include <cmath>

#include "commands/compare/given_values.hpp"

namespace traindiff::commands::parity::inference {
namespace {

const Array* input_named(const Pass& pass, const std::string& name) {
  const auto found = std::find_if(pass.inputs.begin(), pass.inputs.end(),
                                  [&](const Array& it) { return it.name == name; });
  return found == pass.inputs.end() ? nullptr : &*found;
}

std::vector<UnitPair> pairs_in(const Pairing& pairing, size_t pass_of_b) {
  std::vector<UnitPair> pairs;
  std::copy_if(pairing.pairs.begin(), pairing.pairs.end(), std::back_inserter(pairs),
               [&](const UnitPair& pair) { return pairing.b.all[pair.b].pass == pass_of_b; });
  return pairs;
}

// B's tensor with A's values where a unit is paired, and NaN elsewhere.
compare::Values from_a(const Pairing& pairing, size_t pass_of_b, const Array& in_b,
                       const std::function<const Array*(const Pass&)>& find_in_a) {
  compare::Values values(element_count(in_b.shape), std::nan(""));
  for (const UnitPair& pair : pairs_in(pairing, pass_of_b)) {
    const Array* in_a = find_in_a(pairing.a.pass_of(pair.a));
    const std::optional<compare::Meet> met =
        in_a == nullptr ? std::nullopt : pairing.meet(pair, *in_a, in_b, /*may_be_moved=*/true);
    if (!met || met->a.size() != met->slice.size()) continue;
    auto next = met->a.begin();
    met->slice.for_each_run([&](uint64_t first, uint64_t count) {
      std::copy_n(next, count, values.begin() + static_cast<ptrdiff_t>(first));
      next += static_cast<ptrdiff_t>(count);
    });
  }
  return values;
}

// One that hides all that is no token of the pass.
compare::Values mask_for(const Pairing& pairing, size_t pass_of_b, const Array& mask) {
  const compare::Frame& frame = pairing.b.frames[pass_of_b];
  compare::Values values(element_count(mask.shape), std::nan(""));
  if (mask.shape != Shape{frame.rows, frame.columns}) return values;
  std::fill(values.begin(), values.end(), mask.name.find("padding") == std::string::npos ? 0 : 1);
  for (const compare::Unit& unit : pairing.b.all) {
    if (unit.pass == pass_of_b) values[unit.row * frame.columns + unit.column] = std::nan("");
  }
  return values;
}

compare::Values argument_from_a(const Pairing& pairing, size_t pass_of_b, const Array& input) {
  const Pass& pass = pairing.b.log->passes()[pass_of_b];
  if (&input == compare::mask_input(pass)) return mask_for(pairing, pass_of_b, input);
  // A name that is only a position says nothing of what the argument is.
  const bool is_named = input.name.find_first_not_of("0123456789.") != std::string::npos;
  return from_a(pairing, pass_of_b, input, [&](const Pass& in_a) {
    return is_named ? input_named(in_a, input.name) : nullptr;
  });
}

}  // namespace

void Grafts::add(const Grafts& more) {
  layers.insert(more.layers.begin(), more.layers.end());
  arguments.insert(arguments.end(), more.arguments.begin(), more.arguments.end());
}

std::vector<std::string> differing_arguments(const Pairing& pairing, size_t pass_of_b) {
  const Pass& pass = pairing.b.log->passes()[pass_of_b];
  std::vector<std::string> names;
  for (const Array& input : pass.inputs) {
    if (&input == compare::main_input(pass)) continue;
    const compare::Values wanted = argument_from_a(pairing, pass_of_b, input);
    const compare::Values own = pairing.b.log->read(input);
    const double rounding = 4 * compare::epsilon_of(input.dtype);
    const auto is_alike = [&](double x, double y) {
      return std::isnan(x) || std::abs(x - y) <= rounding * std::abs(x);
    };
    if (wanted.size() == own.size() &&
        !std::equal(wanted.begin(), wanted.end(), own.begin(), is_alike))
      names.push_back(input.name);
  }
  return names;
}

void write_grafts(const fs::path& file, const Pairing& pairing, const Grafts& grafts) {
  fs::remove(file);
  GivenValues given(file);
  const std::vector<Pass>& passes = pairing.b.log->passes();
  for (size_t i = 0; i < passes.size(); ++i) {
    const Pass& pass = passes[i];
    if (pass.outputs.empty()) continue;
    const auto add = [&](const std::string& key, const Array& array,
                         const compare::Values& values) {
      given.add(pass.rank, pass.step, key,
                array.dtype == DType::kFloat32 ? DType::kFloat32 : DType::kFloat64, array.shape,
                values);
    };
    for (const std::string& name : grafts.arguments) {
      if (const Array* input = input_named(pass, name))
        add(name + " (argument)", *input, argument_from_a(pairing, i, *input));
    }
    for (const auto& keys : grafts.layers) {
      const Node* node = pass.node(keys.first);
      if (node == nullptr || !node->value) continue;
      add(keys.first, *node->value, from_a(pairing, i, *node->value, [&](const Pass& in_a) {
            const Node* twin = in_a.node(keys.second);
            return twin != nullptr && twin->value ? &*twin->value : nullptr;
          }));
    }
  }
}

}  // namespace traindiff::commands::parity::inference
