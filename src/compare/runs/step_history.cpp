#include "compare/runs/step_history.hpp"

#include <cmath>

#include "tensor/numbers.hpp"

namespace traindiff::compare {
namespace {

using State = History::State;

std::optional<double> number_in(const Declaration& tensor, const Entry* entry) {
  if (entry == nullptr || !entry->value || element_count(tensor.shape) != 1 ||
      encoding_of(tensor.dtype).parts != 1 || tensor.byte_size() > entry->value->size()) {
    return std::nullopt;
  }
  double number = 0;
  decode_numbers(tensor.dtype, Bytes(entry->value->data(), tensor.byte_size()), &number);
  return number;
}

History read_history(const Recording& first, const Recording& second, const NameFilter& filter) {
  History history;
  std::optional<int64_t> step_with_loss;
  find_divergence(first, second, {}, false, [&](const Meeting& met) {
    const Declaration& tensor = met.tensor;
    if (tensor.kind != Kind::kBatch &&
        !(is_training_state(tensor.kind) && filter.accepts(tensor.name)))
      return;
    const std::optional<double> a = number_in(tensor, met.a);
    const std::optional<double> b = number_in(met.tensor_in_b, met.b);
    mark_meeting(history, met, a && b ? std::optional(std::abs(*a - *b)) : std::nullopt);
    if (a && b && std::exchange(step_with_loss, met.step) != met.step)
      add_losses(history, met.step, "A", *a, "B", *b);
  });
  return history;
}

}  // namespace

void mark_meeting(History& history, const Meeting& met, std::optional<double> deviation) {
  History::Cell cell{met.is_equal ? State::kEqual : State::kDifferent};
  if (deviation && !met.is_equal) cell.deviation = static_cast<float>(*deviation);
  const size_t row = history.row(met.tensor.kind, met.tensor.name);
  if (met.is_final) return history.mark_final(row, cell);
  history.mark(row, met.step, cell);
}

void add_losses(History& history, int64_t step, const std::string& label_a, double a,
                const std::string& label_b, double b) {
  history.add_point(History::Plot::kLoss, label_a, step, a);
  history.add_point(History::Plot::kLoss, label_b, step, b);
  history.add_point(History::Plot::kDeviation, "loss difference", step, std::abs(a - b));
}

void mark_final_deviations(History& history, const std::vector<TensorRow>& differing) {
  history.measure = "max abs";
  for (const TensorRow& row : differing) {
    if (row.kind == Kind::kFile) continue;
    History::Cell cell{State::kDifferent};
    if (row.deviation) cell.deviation = static_cast<float>(row.deviation->max_abs);
    history.mark_final(history.row(row.kind, row.name), cell);
  }
}

HistorySource history_of(const Recording& a, const Recording& b,
                         const std::vector<TensorRow>& differing, const NameFilter& filter) {
  return [a, b, differing, filter] {
    History history = read_history(a, b, filter);
    mark_final_deviations(history, differing);
    return history;
  };
}

}  // namespace traindiff::compare
