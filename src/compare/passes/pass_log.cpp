#include "compare/passes/pass_log.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.hpp"
#include "recording/layout.hpp"
#include "recording/log_reader.hpp"
#include "tensor/numbers.hpp"

namespace traindiff::compare {
namespace {

void add_note(Pass& pass, const StoredNote& stored) {
  if (const auto about = stored.as<note::ForwardPass>())
    static_cast<note::ForwardPass&>(pass) = *about;
  if (const auto varied = stored.as<note::VariedRows>()) pass.varied = varied;
  if (const auto layer = stored.as<note::Module>()) pass.layers[layer->name] = *layer;
  if (const auto node = stored.as<note::Node>()) {
    Node& added = pass.nodes.emplace_back(Node{*node});
    for (const std::string& source : node->inputs) {
      if (const size_t number = std::stoul(source); number + 1 < pass.nodes.size())
        added.sources.push_back(number);
    }
  }
}

// `order` has the names as the log first declared them, which is how the model is given them.
void add_arrays(Pass& pass, const Snapshot& snapshot, const std::vector<Declaration>& declarations,
                const std::map<std::string, size_t>& order) {
  std::map<std::string, Node*> nodes;
  for (Node& node : pass.nodes) nodes[node.key] = &node;
  for (const Entry& entry : snapshot.entries) {
    const Declaration& tensor = declarations[entry.id];
    Array array{tensor.name, tensor.dtype, tensor.shape, entry.digest};
    if (tensor.kind == Kind::kBatch) {
      pass.inputs.push_back(std::move(array));
    } else if (tensor.kind == Kind::kOutput) {
      pass.outputs.push_back(std::move(array));
    } else if (tensor.name == "(earlier rows)") {
      pass.earlier_rows = std::move(array);
    } else if (tensor.kind == Kind::kActivation && nodes.contains(tensor.name)) {
      nodes[tensor.name]->value = std::move(array);
    }
  }
  for (std::vector<Array>* arrays : {&pass.inputs, &pass.outputs}) {
    std::sort(arrays->begin(), arrays->end(), [&](const Array& left, const Array& right) {
      return order.at(left.name) < order.at(right.name);
    });
  }
}

void read_passes(const Training& process, std::vector<Pass>& passes) {
  LogReader log(layout::log(process.folder, process.place));
  std::map<std::string, size_t> order;
  size_t notes = 0;
  size_t declared = 0;
  while (const std::optional<Snapshot> snapshot = log.next()) {
    Pass pass;
    for (; notes < log.notes().size(); ++notes) {
      if (const std::optional<StoredNote> stored = StoredNote::parse(log.notes()[notes]))
        add_note(pass, *stored);
    }
    for (; declared < log.declarations().size(); ++declared)
      order.emplace(log.declarations()[declared].name, declared);
    if (pass.model.empty()) continue;
    pass.rank = process.place.rank;
    add_arrays(pass, *snapshot, log.declarations(), order);
    passes.push_back(std::move(pass));
  }
}

void mark_state(std::vector<Pass>& passes) {
  std::map<Digest, std::string> names;
  std::set<std::string> given_back;
  for (const Pass& pass : passes) {
    for (const Array& input : pass.inputs) {
      // The first is what the model works on, which may well be its last output too.
      if (pass.continues > 0 && &input != &pass.inputs.front() && names.contains(input.digest))
        given_back.insert(names[input.digest]);
    }
    for (const Array& output : pass.outputs) {
      if (&output != &pass.outputs.front()) names[output.digest] = output.name;
    }
  }
  for (Pass& pass : passes) {
    for (Array& output : pass.outputs) output.is_state = given_back.contains(output.name);
  }
}

// Eight bits are spread over a whole tensor's range, so most of its numbers get fewer.
double epsilon_named(const std::string& precision) {
  if (precision == "int8") return 0x1p-4;
  if (precision == "float8") return 0x1p-3;
  return epsilon_of(dtype_named(precision).value_or(DType::kFloat32));
}

}  // namespace

const Node* Pass::node(const std::string& key) const {
  const auto found =
      std::find_if(nodes.begin(), nodes.end(), [&](const Node& it) { return it.key == key; });
  return found == nodes.end() ? nullptr : &*found;
}

const note::Module* Pass::layer(const std::string& name) const {
  const auto found = layers.find(name);
  return found == layers.end() ? nullptr : &found->second;
}

std::string Pass::key_of(const Array& output) const {
  return output.name.substr(std::min(model.size(), output.name.size()));
}

PassLog::PassLog(Recording recording)
    : recording_(std::move(recording)), index_(recording_.folder()) {
  for (const Training& process : recording_.trainings()) {
    if (process.place.is_passes) read_passes(process, passes_);
  }
  mark_state(passes_);
}

double PassLog::epsilon() const {
  double largest = epsilon_of(DType::kFloat64);
  for (const Pass& pass : passes_) {
    if (!pass.outputs.empty()) largest = std::max(largest, epsilon_named(pass.precision));
  }
  return largest;
}

bool PassLog::has_layers() const {
  return std::any_of(passes_.begin(), passes_.end(),
                     [](const Pass& pass) { return pass.has_layers; });
}

Tensor PassLog::tensor_of(const Array& array) const {
  constexpr int kReadsBeforeClosing = 256;  // Each pass has a file of its own.
  thread_local int reads = 0;
  if (++reads % kReadsBeforeClosing == 0) index_.close_files();
  Tensor tensor{array.name, array.dtype, array.shape,
                element_count(array.shape) == 0 ? memory_source({}) : index_.find(array.digest)};
  if (!tensor.values || tensor.values->size() != byte_size(tensor))
    throw Error("the values of " + array.name + " were not stored; give a larger --disk");
  return tensor;
}

Values PassLog::read(const Array& array, const Slice& slice) const {
  const Tensor tensor = tensor_of(array);
  const size_t size = dtype_size(array.dtype);
  const auto parts = static_cast<size_t>(encoding_of(array.dtype).parts);
  const Reader read = reading_ahead(*tensor.values);
  Values values;
  std::vector<std::byte> bytes;
  slice.for_each_run([&](uint64_t first, uint64_t count) {
    bytes.resize(count * size);
    read(first * size, bytes);
    values.resize(values.size() + count * parts);
    decode_numbers(array.dtype, bytes, &values[values.size() - count * parts]);
  });
  return values;
}

std::optional<bool> have_same_weights(const note::Module& a, const note::Module& b,
                                      double epsilon) {
  if (a.weights.size() != 3 || b.weights.size() != 3) return std::nullopt;
  const auto number = [](const note::Module& layer, size_t i) {
    return std::strtod(layer.weights[i].c_str(), nullptr);
  };
  const double squares = number(a, 2);
  // Rounding errors cancel in a sum, so the bounds are far below the type's own.
  return number(a, 0) == number(b, 0) && std::abs(squares - number(b, 2)) <= epsilon * squares &&
         std::abs(number(a, 1) - number(b, 1)) <= 4 * epsilon * std::sqrt(squares);
}

}  // namespace traindiff::compare
