#include "commands/compare/align/batches.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "commands/compare/given_values.hpp"
#include "commands/compare/inputs.hpp"
#include "compare/layouts/layout_search.hpp"

namespace traindiff::commands::parity {
namespace {

// One tensor that a rank was given.
struct Block {
  int rank = 0;
  int64_t step = 0;
  int64_t batch = 0;  // the number of a loader's batch
  const compare::Sighting* seen = nullptr;

  const Shape& shape() const { return seen->tensor.shape; }
};

// All the blocks of one name, such as the labels, in the order of the global batches.
struct Field {
  std::string name;
  std::optional<int64_t> loader;
  std::vector<Block> blocks;

  bool is_float() const { return encoding_of(blocks.front().seen->tensor.dtype).is_float(); }
  const Shape& shape() const { return blocks.front().shape(); }
};

// What loaders delivered; or without any, what the model and the loss were given.
std::vector<Field> fields_of(const FullRun& run) {
  std::vector<Field> fields;
  const auto add = [&](const std::string& name, std::optional<int64_t> loader, const Block& block) {
    if (block.seen == nullptr || block.shape().empty()) return;
    auto field = std::find_if(fields.begin(), fields.end(), [&](const Field& each) {
      return each.name == name && each.loader == loader;
    });
    if (field == fields.end()) field = fields.insert(field, {name, loader});
    field->blocks.push_back(block);
  };
  for (const note::Fetched& it : run.recording().notes<note::Fetched>()) {
    const int rank = static_cast<int>(it.rank);
    add(it.field, it.loader,
        {rank, it.step, it.batch, run.sighting(rank, it.step, Kind::kActivation, it.name)});
  }
  for (Field& field : fields) {
    std::stable_sort(field.blocks.begin(), field.blocks.end(),
                     [](const Block& x, const Block& y) { return x.batch < y.batch; });
  }
  for (int64_t step = 1; step <= run.steps() && !run.recording().has<note::Fetched>(); ++step) {
    for (const Declaration& tensor : run.tensors(step, Kind::kBatch)) {
      if (run.find(1, Kind::kBuffer, tensor.name)) continue;
      for (const int rank : run.rank_numbers()) {
        add(tensor.name.substr(0, tensor.name.find('#')), std::nullopt,
            {rank, step, 0, run.sighting(rank, step, Kind::kBatch, tensor.name)});
      }
    }
  }
  return fields;
}

uint64_t example_size(const Shape& shape) {
  return element_count(shape) / std::max<int64_t>(shape[0], 1);
}

// A's examples, handed out in turn.
class Stream {
 public:
  Stream(const FullRun& run, const Field& field) : run_(run) {
    const std::map<int, int64_t> shares = loader_shares(run);
    std::map<int64_t, int> speakers;
    for (const auto& [rank, share] : shares) speakers.emplace(share, rank);
    std::copy_if(
        field.blocks.begin(), field.blocks.end(), std::back_inserter(blocks_),
        [&](const Block& block) { return speakers.at(shares.at(block.rank)) == block.rank; });
  }

  // Fewer at the end of an epoch, and none at the end of all.
  std::pair<Shape, compare::Values> take(int64_t count) {
    Shape shape;
    compare::Values values;
    while (next_ < blocks_.size()) {
      const Block& block = blocks_[next_];
      if (shape.empty()) (shape = block.shape()).front() = 0;
      if (!std::equal(shape.begin() + 1, shape.end(), block.shape().begin() + 1,
                      block.shape().end()))
        break;
      const int64_t rows = std::min(count - shape.front(), block.shape().front() - row_);
      const auto size = static_cast<int64_t>(example_size(block.shape()));
      const compare::Values all = run_.values_of(*block.seen);
      values.insert(values.end(), all.begin() + row_ * size, all.begin() + (row_ + rows) * size);
      shape.front() += rows;
      if ((row_ += rows) == block.shape().front()) std::tie(next_, row_) = std::pair(next_ + 1, 0);
      if (shape.front() == count || blocks_.front().shape().front() >= count) break;
    }
    return {shape, values};
  }

 private:
  const FullRun& run_;
  std::vector<Block> blocks_;
  size_t next_ = 0;
  int64_t row_ = 0;
};

// By its name, or else the first of its kind that is still free.
const Field* source_of(const Field& wanted, const std::vector<Field>& fields,
                       std::set<const Field*>& taken) {
  const auto fits = [&](const Field& field) {
    const bool is_as_large = example_size(field.shape()) == example_size(wanted.shape());
    const bool are_sequences = field.shape().size() == wanted.shape().size() && !field.is_float();
    const bool is_mapped =
        !wanted.loader && element_count(field.shape()) == element_count(wanted.shape());
    return field.is_float() == wanted.is_float() && (is_as_large || are_sequences || is_mapped);
  };
  for (const bool by_name : {true, false}) {
    for (const Field& field : fields) {
      const bool is_namesake = compare::leaf_of(field.name) == compare::leaf_of(wanted.name);
      const bool has_word =
          compare::leaf_of(field.name).size() > 1 && compare::leaf_of(wanted.name).size() > 1;
      if (fits(field) &&
          (by_name ? is_namesake && has_word
                   : !(has_word && wanted.loader && field.name.find('.') != std::string::npos)) &&
          taken.insert(&field).second)
        return &field;
    }
  }
  return nullptr;
}

void write_field(GivenValues& given, const FullRun& a, const Field& source, const FullRun& own_b,
                 const Field& field) {
  const std::map<int, int64_t> shares = loader_shares(own_b);
  const Shape& own = field.shape();
  // JAX may have the devices on an axis of their own.
  const bool is_mapped =
      own.size() > source.shape().size() && example_size(own) % example_size(source.shape()) == 0;
  const auto count = static_cast<int64_t>(
      is_mapped ? element_count(own) / example_size(source.shape()) : own.front());
  Stream stream(a, source);
  std::vector<Block> pattern = field.blocks;  // of one step, or of one batch of a loader
  if (field.loader)
    std::erase_if(pattern,
                  [&](const Block& each) { return each.batch != field.blocks.front().batch; });
  for (int64_t turn = 0;; ++turn) {
    std::map<std::pair<std::string, int64_t>, std::pair<Shape, compare::Values>> dealt;
    for (const Block& block : pattern) {
      const std::string& name = block.seen->tensor.name;
      const auto [each, is_new] =
          dealt.try_emplace({field.loader ? "" : name, shares.at(block.rank)});
      if (is_new) each->second = stream.take(count);
      const auto& [shape, values] = each->second;
      if (shape.empty()) return;
      const std::vector<compare::Layout> layouts = compare::axis_layouts(shape, own);
      const compare::View view(shape, {}, layouts.empty() ? compare::Layout() : layouts.front());
      given.add(block.rank, field.loader ? 0 : turn + 1,
                field.loader
                    ? fmt::format("fetched {} {} {}", *field.loader, block.batch + turn, field.name)
                    : "batch " + name,
                source.blocks.front().seen->tensor.dtype, layouts.empty() ? shape : own,
                view.gather(values));
    }
  }
}

}  // namespace

bool write_batches(const fs::path& file, const FullRun& a, const FullRun& own_b) {
  const std::vector<Field> of_a = fields_of(a);
  const std::vector<Field> of_b = fields_of(own_b);
  std::set<const Field*> taken;
  std::map<const Field*, const Field*> sources;
  std::map<Digest, const Field*> by_digest;  // A language model's labels are a copy of its inputs.
  for (const Field& field : of_b) {
    const compare::Sighting& first = *field.blocks.front().seen;
    const Field* source = source_of(field, of_a, taken);
    if (source == nullptr) source = by_digest[first.entry.digest];
    if (source == nullptr && !compare::is_constant(own_b.values_of(first))) return false;
    if (source != nullptr) by_digest[first.entry.digest] = sources[&field] = source;
  }
  GivenValues given(file);
  for (const auto& [field, source] : sources) write_field(given, a, *source, own_b, *field);
  return !sources.empty();
}

}  // namespace traindiff::commands::parity
