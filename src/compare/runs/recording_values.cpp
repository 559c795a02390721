#include "compare/runs/recording_values.hpp"

#include <cmath>

#include "base/error.hpp"
#include "formats/checkpoint.hpp"
#include "recording/layout.hpp"

namespace traindiff::compare {
namespace {

std::optional<TensorType> type_of(const std::optional<Sighting>& sighting) {
  if (!sighting) return std::nullopt;
  return TensorType{sighting->tensor.dtype, sighting->tensor.shape};
}

void measure(TensorRow& row, const Tensor& a, const Tensor& b, const Tolerance& tolerance) {
  Difference difference = measure_difference(a, b, tolerance);
  row.deviation = std::move(difference.deviation);
  row.within_tolerance = !tolerance.is_exact() && difference.all_close && row.a == row.b;
}

void look_up_deviation(TensorRow& row, const RecordedValues& in_a, const RecordedValues& in_b) {
  if (row.a != row.b) return;
  const ValuePair pair{row.digests->front(), row.digests->back(), row.a->dtype, row.a->shape};
  row.deviation = in_b.index().deviation(pair);
  if (!row.deviation) row.deviation = in_a.index().deviation(pair);
}

// Nothing where only the values themselves could tell.
std::optional<bool> is_within(const Deviation& deviation, const Tolerance& tolerance) {
  if (!std::isfinite(deviation.max_abs)) return std::nullopt;
  const auto& [rtol, atol, ulp] = tolerance;
  // max_rel divides by the larger of the two, and a tolerance by the second.
  if ((atol && deviation.max_abs <= *atol) ||
      (ulp && deviation.max_ulp && *deviation.max_ulp <= *ulp) ||
      (rtol && deviation.max_rel <= *rtol / (1 + *rtol)))
    return true;
  const bool is_beyond = rtol ? !atol && !ulp && deviation.max_rel > *rtol : !atol || !ulp;
  return is_beyond ? std::optional(false) : std::nullopt;
}

}  // namespace

std::optional<Tensor> RecordedValues::find(const Digest& digest, const TensorType& type) const {
  Tensor tensor{.dtype = type.dtype, .shape = type.shape, .values = index_.find(digest)};
  if (byte_size(tensor) == 0) tensor.values = memory_source({});
  const bool is_whole = tensor.values && tensor.values->size() == byte_size(tensor);
  return is_whole && digest_of(tensor) == digest ? std::optional(tensor) : std::nullopt;
}

const std::multimap<std::string, Tensor>& RecordedValues::tensors_in(const fs::path& folder) {
  constexpr size_t kMostOpen = 8;  // A job can have thousands of ranks.
  if (opened_.size() >= kMostOpen && !opened_.contains(folder)) opened_.clear();
  const auto [opened, added] = opened_.try_emplace(folder);
  if (!added) return opened->second;
  std::error_code ignored;
  for (const auto& file : fs::directory_iterator(folder, ignored)) {
    try {
      for (Tensor& tensor : formats::open_checkpoint(file.path()).tensors) {
        opened->second.emplace(std::string(tensor.name), std::move(tensor));
      }
    } catch (const Error&) {
      continue;  // Values only size a difference that the digests have shown.
    }
  }
  return opened->second;
}

std::optional<Tensor> RecordedValues::find(const Sighting& sighting) {
  const Declaration& declared = sighting.tensor;
  Tensor tensor{.name = declared.name, .dtype = declared.dtype, .shape = declared.shape};
  if (const auto& value = sighting.entry.value; value && declared.byte_size() <= value->size()) {
    tensor.values =
        memory_source({reinterpret_cast<const char*>(value->data()), declared.byte_size()});
    return tensor;
  }
  if (std::optional<Tensor> indexed =
          find(sighting.entry.digest, {declared.dtype, declared.shape})) {
    indexed->name = declared.name;
    return indexed;
  }
  // A recording of version 1 has no index.
  const Training* training = recording_.training_at(sighting.place);
  if (training == nullptr) return std::nullopt;
  const auto& stored =
      tensors_in(layout::values(training->folder, sighting.place, sighting.moment));
  for (auto [candidate, end] = stored.equal_range(declared.key()); candidate != end; ++candidate) {
    if (byte_size(candidate->second) != declared.byte_size()) continue;
    tensor.values = candidate->second.values;
    if (digest_of(tensor) == sighting.entry.digest) return tensor;
  }
  return std::nullopt;
}

TensorRow row_of(const Mismatch& mismatch, RecordedValues& in_a, RecordedValues& in_b,
                 const Tolerance& tolerance) {
  const Sighting& seen = mismatch.either();
  TensorRow row{.name = seen.tensor.name,
                .kind = seen.tensor.kind,
                .rank = seen.place.rank,
                .a = type_of(mismatch.a),
                .b = type_of(mismatch.b),
                .first_step = mismatch.first_step};
  if (!row.a || !row.b || row.a->shape != row.b->shape) return row;
  row.digests = {mismatch.a->entry.digest, mismatch.b->entry.digest};
  if (tolerance.is_exact()) look_up_deviation(row, in_a, in_b);
  const std::optional<Tensor> a = row.deviation ? std::nullopt : in_a.find(*mismatch.a);
  const std::optional<Tensor> b = a ? in_b.find(*mismatch.b) : std::nullopt;
  if (b) measure(row, *a, *b, tolerance);
  if (row.deviation || tolerance.is_exact()) return row;
  look_up_deviation(row, in_a, in_b);
  const std::optional<bool> is_close =
      row.deviation ? is_within(*row.deviation, tolerance) : std::nullopt;
  row.within_tolerance = is_close.value_or(false);
  if (!is_close) row.deviation.reset();
  return row;
}

void size_by_digests(TensorRow& row, const RecordedValues& in_a, const RecordedValues& in_b,
                     const Tolerance& tolerance) {
  if (!is_unsized(row)) return;
  const std::optional<Tensor> b = in_b.find(row.digests->back(), *row.b);
  const std::optional<Tensor> a = b ? in_a.find(row.digests->front(), *row.a) : std::nullopt;
  if (a) return measure(row, *a, *b, tolerance);
  look_up_deviation(row, in_a, in_b);
}

}  // namespace traindiff::compare
