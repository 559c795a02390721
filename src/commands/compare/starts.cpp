#include "commands/compare/starts.hpp"

#include <cmath>
#include <map>
#include <random>

#include "compare/layouts/value_matching.hpp"
#include "recording/start_values.hpp"

namespace traindiff::commands::parity {
namespace {

using Edit =
    std::function<void(const compare::NamedShape& tensor, DType dtype, compare::Values& values)>;

DType dtype_at_start(const FullRun& run, const std::string& name) {
  const std::optional<Declaration> parameter = run.find(0, Kind::kParameter, name);
  return (parameter ? parameter : run.find(0, Kind::kBuffer, name))->dtype;
}

compare::MapSide whole_start(const FullRun& run) {
  compare::MapSide side = starting_side(run, Kind::kParameter);
  for (compare::NamedShape& buffer : starting_side(run, Kind::kBuffer).tensors)
    side.tensors.push_back(std::move(buffer));
  return side;
}

// A rank that holds only a part of it gets a value of its own, as do the copies that it keeps.
void add_start(StartWriter& writer, const FullRun& run, const std::string& name,
               const compare::Values& values) {
  const Kind own_kind = run.find(0, Kind::kParameter, name) ? Kind::kParameter : Kind::kBuffer;
  for (const auto& [frame, kind, stored] :
       {std::tuple<int64_t, Kind, std::string>(0, own_kind, name),
        {1, Kind::kOptimizer, name + kMasterSuffix},
        {run.steps() + 1, Kind::kParameter, name + kGatheredSuffix}}) {
    const std::optional<Assembly> whole = run.assembly(frame, kind, stored);
    if (!whole || element_count(whole->grid) != values.size()) continue;
    if (whole->is_whole(whole->shares.front())) {
      writer.add(stored, compare::encoded(whole->dtype, values));
      continue;
    }
    for (size_t i = 0; i < whole->shares.size(); ++i) {
      writer.add(stored + "\n" + std::to_string(whole->shares[i].rank),
                 compare::encoded(whole->dtype, whole->share_of(i, values)));
    }
  }
}

void write_edited_start(StartWriter& writer, const FullRun& run, const Edit& edit) {
  const compare::MapSide side = whole_start(run);
  for (const compare::NamedShape& tensor : side.tensors) {
    const DType dtype = dtype_at_start(run, tensor.name);
    if (!compare::is_encodable(dtype) || run.is_withheld(tensor.name)) continue;
    compare::Values values = side.read(tensor.name);
    if (run.find(0, Kind::kParameter, tensor.name)) edit(tensor, dtype, values);
    add_start(writer, run, tensor.name, values);
  }
}

// As in a usual initialisation, so that the layer's output is neither lost nor huge.
double perturbation_size(const compare::NamedShape& tensor) {
  constexpr double kForVectors = 0.1;
  if (!tensor.use || tensor.use->axes.size() != tensor.shape.size() ||
      tensor.use->op == compare::Use::kEmbedding ||
      tensor.use->axes.find('i') == std::string::npos) {
    return kForVectors;
  }
  double inputs = 1;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.use->axes[axis] != 'o') inputs *= static_cast<double>(tensor.shape[axis]);
  }
  return 1 / std::sqrt(inputs);
}

}  // namespace

void write_jittered_start(const fs::path& path, const FullRun& run, double epsilon, double size,
                          uint64_t seed) {
  std::mt19937_64 random(seed);
  StartWriter writer(path);
  write_edited_start(writer, run,
                     [&](const compare::NamedShape&, DType dtype, compare::Values& values) {
                       const double unit = size * std::max(epsilon, compare::epsilon_of(dtype));
                       for (double& value : values) {
                         const double signed_unit = (random() & 1U) != 0 ? unit : -unit;
                         // Zero stays: it is exact in every framework, and its neighbours are
                         // denormal.
                         if (std::isnormal(value))
                           value += std::ldexp(signed_unit, std::ilogb(value));
                       }
                     });
  for (const Declaration& tensor : run.tensors(0, Kind::kParameter)) {
    if (!compare::is_encodable(tensor.dtype) || !run.is_withheld(tensor.name)) continue;
    const double ulps = size * std::max(1.0, epsilon / compare::epsilon_of(tensor.dtype));
    writer.add(tensor.name, Jitter{*run.digest(0, Kind::kParameter, tensor.name), random(),
                                   std::llround(ulps), tensor.dtype});
  }
}

size_t write_perturbed_start(const fs::path& path, const FullRun& run) {
  std::mt19937_64 random;
  size_t count = 0;
  StartWriter writer(path);
  write_edited_start(writer, run,
                     [&](const compare::NamedShape& tensor, DType, compare::Values& values) {
                       if (!tensor.is_trained || !compare::is_constant(values)) return;
                       ++count;
                       const double bound = std::sqrt(3.0) * perturbation_size(tensor);
                       for (double& value : values)
                         value += bound * (std::ldexp(static_cast<double>(random()), -63) - 1);
                     });
  return count;
}

void write_copied_start(const fs::path& path, const FullRun& a, const FullRun& b,
                        const compare::TensorMap& map) {
  const compare::MapSide from = whole_start(a);
  const compare::MapSide to = whole_start(b);
  std::multimap<std::string, std::pair<const compare::Link*, size_t>> pieces;
  for (const compare::Link& link : map.links) {
    for (size_t i = 0; i < link.b.size(); ++i) pieces.emplace(link.b[i].name, std::pair(&link, i));
  }
  StartWriter writer(path);
  for (const compare::NamedShape& tensor : to.tensors) {
    const DType dtype = dtype_at_start(b, tensor.name);
    if (!pieces.contains(tensor.name) || !compare::is_encodable(dtype) ||
        b.is_withheld(tensor.name))
      continue;
    compare::Values values = to.read(tensor.name);
    for (auto [each, end] = pieces.equal_range(tensor.name); each != end; ++each) {
      const auto& [link, index] = each->second;
      const compare::View view(tensor.shape, link->b[index].ranges, link->layout);
      // Of pieces that add up, the first takes it all.
      view.scatter(index == 0 ? compare::read_pieces(from, link->a) : compare::Values(view.size()),
                   values);
    }
    add_start(writer, b, tensor.name, values);
  }
}

std::string first_not_started(const fs::path& path, const FullRun& run) {
  const StartValues wanted(path);
  for (const Declaration& tensor : run.tensors(0, Kind::kParameter)) {
    for (const int rank : run.rank_numbers()) {
      const compare::Sighting* seen = run.sighting(rank, 0, Kind::kParameter, tensor.name);
      const std::string own = tensor.name + "\n" + std::to_string(rank);
      std::string bytes(seen == nullptr ? 0 : seen->tensor.byte_size(), '\0');
      const std::span out = std::as_writable_bytes(std::span(bytes));
      if (wanted.read(wanted.size_of(own) > 0 ? own : tensor.name, out) &&
          digest_of_bytes(out) != seen->entry.digest)
        return tensor.name;
    }
  }
  return "";
}

}  // namespace traindiff::commands::parity
