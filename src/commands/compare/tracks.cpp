#include "commands/compare/tracks.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compare/layouts/conventions.hpp"

namespace traindiff::commands::parity {
namespace {

std::optional<compare::Values> read_sum(const FullRun& run, int64_t frame, Kind kind,
                                        const std::vector<compare::Piece>& pieces,
                                        const compare::Layout& layout, const std::string& suffix) {
  std::optional<compare::Values> sum;
  for (const compare::Piece& piece : pieces) {
    const std::optional<Assembly> assembly = run.assembly(frame, kind, piece.name);
    std::optional<compare::Values> whole =
        assembly ? run.read(frame, kind, *assembly, suffix) : std::nullopt;
    if (!whole) return std::nullopt;
    compare::Values part =
        compare::View(assembly->shape, piece.ranges, layout).gather(std::move(*whole));
    if (sum) std::transform(part.begin(), part.end(), sum->begin(), part.begin(), std::plus());
    sum = std::move(part);
  }
  return sum;
}

std::optional<compare::Values> read_layer(const FullRun& run, size_t side, const Track& track) {
  const Assembly& assembly = track.joined->at(side);
  std::optional<compare::Values> values =
      run.read(*track.frame, Kind::kActivation, assembly, track.suffixes.at(side));
  if (!values) return values;
  if (side == 1)
    values = compare::View(assembly.shape, {}, track.link.layout).gather(*std::move(values));
  for (size_t i = 0; track.is_shared && i < values->size(); ++i) {
    if (!(*track.is_shared)[i]) (*values)[i] = 0;
  }
  return values;
}

std::optional<compare::Values> read_loss(const FullRun& run, int64_t frame, bool sums) {
  const std::vector<Declaration> losses = run.tensors(frame, Kind::kLoss);
  double total = 0;
  for (const Declaration& loss : losses) {
    const std::optional<compare::Values> values = run.read(frame, Kind::kLoss, loss.name);
    if (!values) return std::nullopt;
    total += std::reduce(values->begin(), values->end());
  }
  if (losses.empty()) return std::nullopt;
  return compare::Values{sums ? total : total / static_cast<double>(losses.size())};
}

// Masks and masked scores are infinite by design, which must not hide their other values.
void bound_infinities(compare::Values& values) {
  double largest = 0;
  for (const double value : values) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  for (double& value : values) {
    if (std::isinf(value)) value = std::copysign(2 * largest + 1, value);
  }
}

// A script that accumulates gradients may divide each loss, or the sum of the gradients.
void add_loss_track(const FullRun& a, const FullRun& b, double epsilon, Tracks& tracks) {
  if (!read_loss(a, 1, true) || !read_loss(b, 1, true)) {
    tracks.skipped.add(finding::LossUnseen());
    return;
  }
  Track best{.role = Role::kLoss, .name = "loss", .link = {{{"loss"}}, {{"loss"}}}};
  best.epsilon = std::max(epsilon, coarser_epsilon(a.tensors(1, Kind::kLoss).front(),
                                                   b.tensors(1, Kind::kLoss).front()));
  const auto gap = [&](const std::array<bool, 2>& sums) {
    return compare::relative_distance(*read_loss(a, 1, sums[0]), *read_loss(b, 1, sums[1]));
  };
  for (const std::array<bool, 2> sums : {std::array{true, false}, std::array{false, true}}) {
    if (gap(sums) < gap(best.sums_losses)) best.sums_losses = sums;
  }
  tracks.all.push_back(std::move(best));
}

// From the layer's output where that was seen, else at least the size of the batch.
int64_t samples_in_variance(const FullRun& run, const std::string& name, uint64_t channels) {
  if (const std::optional<Declaration> output =
          run.find(1, Kind::kActivation, compare::parent_of(name))) {
    return static_cast<int64_t>(element_count(output->shape) / std::max<uint64_t>(channels, 1) /
                                run.ranks());
  }
  for (const Declaration& batch : run.tensors(1, Kind::kBatch)) {
    if (batch.shape.size() > 1) return batch.shape.front() / static_cast<int64_t>(run.ranks());
  }
  return 0;
}

}  // namespace

double coarser_epsilon(const Declaration& x, const Declaration& y) {
  return std::max(compare::epsilon_of(x.dtype), compare::epsilon_of(y.dtype));
}

Kind kind_of(Role role) {
  constexpr std::array kKinds = {Kind::kActivation, Kind::kActivation, Kind::kLoss,
                                 Kind::kGradient,   Kind::kParameter,  Kind::kParameter,
                                 Kind::kBuffer,     Kind::kOptimizer,  Kind::kActivation,
                                 Kind::kActivation, Kind::kGradient};
  return kKinds.at(static_cast<size_t>(role));
}

std::string Track::point() const {
  return role == Role::kLayerInput ? name + std::string(kInputSuffix) : name;
}

Track layer_gradient_of(Track value) {
  value.name = value.point();
  value.role = Role::kLayerGradient;
  value.suffixes = {kGradientSuffix, kGradientSuffix};
  return value;
}

Track raw_gradient_of(Track gradient, const FullRun& a, const FullRun& b) {
  gradient.role = Role::kRawGradient;
  gradient.suffixes = {a.is_pytorch() ? kRawSuffix : "", b.is_pytorch() ? kRawSuffix : ""};
  return gradient;
}

Tracks find_tracks(const FullRun& a, const FullRun& b, const compare::TensorMap& map) {
  Tracks tracks;
  add_layer_tracks(a, b, map, tracks);
  double epsilon = 0;
  bool has_gradients = false;
  // Only PyTorch shows what the optimizer is given. Optax clips within its update.
  const std::string unclipped = a.is_pytorch() && b.is_pytorch() ? "" : kUnclippedSuffix;
  for (const compare::Link& link : map.links) {
    const compare::Piece& piece = link.a.front();
    const Kind kind = a.find(0, Kind::kParameter, piece.name) ? Kind::kParameter : Kind::kBuffer;
    const std::optional<Declaration> in_a = a.find(0, kind, piece.name);
    const std::optional<Declaration> in_b = b.find(0, kind, link.b.front().name);
    if (!in_b) {
      tracks.skipped.add(finding::ParameterAndBuffer{piece.name});
      continue;
    }
    Track track{Role::kBuffer, compare::pieces_text(link.a), link,
                compare::View(in_a->shape, piece.ranges).shape(), coarser_epsilon(*in_a, *in_b)};
    if (kind == Kind::kBuffer) {
      if (compare::usual_role(compare::leaf_of(piece.name)) == "variance") {
        track.variance = UnbiasedVariance::between(
            launch::framework_of(a.recording()), launch::framework_of(b.recording()),
            samples_in_variance(a, piece.name, element_count(track.shape)));
      }
      tracks.all.push_back(std::move(track));
      continue;
    }
    epsilon = std::max(epsilon, track.epsilon);
    if (a.is_withheld(piece.name)) continue;  // Its digests are those of B's.
    track.name = piece.text();
    for (const Role role : {Role::kWeights, Role::kUpdate, Role::kGradient}) {
      track.role = role;
      if (role == Role::kGradient) {
        track.link = {{piece}, {link.b.front()}, link.layout, link.matched_by};
        track.suffixes = {unclipped, unclipped};
      }
      tracks.all.push_back(track);
    }
    has_gradients |=
        a.find(1, Kind::kGradient, piece.name) && b.find(1, Kind::kGradient, link.b.front().name);
  }
  if (!has_gradients) tracks.skipped.add(finding::GradientsUnseen());
  add_loss_track(a, b, epsilon, tracks);
  add_optimizer_tracks(a, b, map, tracks);
  add_logged_tracks(a, b, tracks);
  for (Track& track : tracks.all) {
    if (track.role == Role::kLogged) track.epsilon = std::max(track.epsilon, epsilon);
  }
  return tracks;
}

std::optional<compare::Values> read_track(const FullRun& run, Side side, const Track& track,
                                          int64_t frame) {
  const auto index = static_cast<size_t>(side);
  if (track.frame && frame != *track.frame) return std::nullopt;
  if (frame > run.steps() + 1 ||
      (track.role == Role::kUpdate && (frame == 0 || frame > run.steps()))) {
    return std::nullopt;
  }
  if (track.role == Role::kLoss) return read_loss(run, frame, track.sums_losses.at(index));
  if (track.joined) return read_layer(run, index, track);
  const auto read = [&](int64_t at) {
    return read_sum(run, at, kind_of(track.role), side == Side::kA ? track.link.a : track.link.b,
                    side == Side::kA ? compare::Layout{} : track.link.layout,
                    track.suffixes.at(index));
  };
  std::optional<compare::Values> values = read(track.frame ? track.stored_in.at(index) : frame);
  if (values && (track.role == Role::kBuffer || track.role == Role::kLogged))
    bound_infinities(*values);
  if (track.role != Role::kUpdate || !values) return values;
  const std::optional<compare::Values> before = read(frame - 1);
  return before ? std::optional(compare::minus(std::move(*values), *before)) : std::nullopt;
}

}  // namespace traindiff::commands::parity
