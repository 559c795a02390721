#include "compare/runs/step_history.hpp"

#include <cmath>
#include <limits>

#include "compare/runs/chains.hpp"
#include "tensor/numbers.hpp"

namespace traindiff {
namespace {

using State = History::State;

constexpr size_t kNoRow = std::numeric_limits<size_t>::max();

// One run's current snapshot, with the history's row for each of its tensors.
class Side {
 public:
  Side(const Recording& recording, const Chain& chain, const NameFilter& filter, History& history,
       std::map<std::string, size_t>& slots)
      : reader_(recording, chain), filter_(filter), history_(history), slots_(slots) {}

  bool advance() {
    if (!reader_.advance()) return false;
    if (std::exchange(place_, reader_.place()) != place_) known_.clear();
    for (size_t id = known_.size(); id < reader_.declarations().size(); ++id) {
      const Declaration& tensor = reader_.declarations()[id];
      const bool is_shown = tensor.kind == Kind::kBatch ||
                            (is_training_state(tensor.kind) && filter_.accepts(tensor.name));
      known_.push_back({slots_.try_emplace(tensor.key(), slots_.size()).first->second,
                        is_shown ? history_.row(tensor.kind, tensor.name) : kNoRow});
    }
    return true;
  }

  Moment moment() const { return reader_.aligned_moment(); }
  bool is_final() const { return moment().phase == Phase::kFinal && !reader_.has_later_updates(); }
  const std::vector<Entry>& entries() const { return reader_.snapshot().entries; }
  const Declaration& tensor(const Entry& entry) const { return reader_.declarations()[entry.id]; }
  size_t slot(const Entry& entry) const { return known_[entry.id].slot; }
  size_t row(const Entry& entry) const { return known_[entry.id].row; }

  std::optional<double> value(const Entry& entry) const {
    const Declaration& loss = tensor(entry);
    if (!entry.value || element_count(loss.shape) != 1 || encoding_of(loss.dtype).parts != 1 ||
        loss.byte_size() > entry.value->size()) {
      return std::nullopt;
    }
    double number = 0;
    decode_numbers(loss.dtype, Bytes(entry.value->data(), loss.byte_size()), &number);
    return number;
  }

 private:
  struct Known {
    size_t slot;
    size_t row;
  };

  ChainReader reader_;
  const NameFilter& filter_;
  History& history_;
  std::map<std::string, size_t>& slots_;
  Place place_;
  std::vector<Known> known_;
};

void mark_snapshots(const Side& a, const Side& b, size_t slots, History& history) {
  std::vector<const Entry*> in_b(slots);
  for (const Entry& entry : b.entries()) in_b[b.slot(entry)] = &entry;
  const int64_t step = a.moment().step;
  const bool is_final = a.is_final();
  bool has_loss = false;
  for (const Entry& left : a.entries()) {
    const Entry* right = in_b[a.slot(left)];
    if (right == nullptr || a.row(left) == kNoRow) continue;
    const bool is_equal = left.digest == right->digest &&
                          a.tensor(left).dtype == b.tensor(*right).dtype &&
                          a.tensor(left).shape == b.tensor(*right).shape;
    History::Cell cell{is_equal ? State::kEqual : State::kDifferent};
    if (const auto loss = a.value(left); loss && b.value(*right)) {
      const double other = *b.value(*right);
      if (!is_equal) cell.deviation = static_cast<float>(std::abs(*loss - other));
      if (!std::exchange(has_loss, true)) add_losses(history, step, "A", *loss, "B", other);
    }
    if (is_final) {
      history.mark_final(a.row(left), cell);
    } else {
      history.mark(a.row(left), step, cell);
    }
  }
}

History read_history(const Recording& first, const Recording& second, const NameFilter& filter) {
  History history;
  std::map<std::string, size_t> slots;
  for (const ChainPair& pair : pair_chains(first, second)) {
    if (pair.a.empty() || pair.b.empty()) continue;
    Side a(first, pair.a, filter, history, slots);
    Side b(second, pair.b, filter, history, slots);
    for (bool going = a.advance() && b.advance(); going;) {
      const auto order = a.moment() <=> b.moment();
      if (order == 0) mark_snapshots(a, b, slots.size(), history);
      going = (order > 0 || a.advance()) && (order < 0 || b.advance());
    }
  }
  return history;
}

}  // namespace

void add_losses(History& history, int64_t step, const std::string& label_a, double a,
                const std::string& label_b, double b) {
  history.add_point(History::Plot::kLoss, label_a, step, a);
  history.add_point(History::Plot::kLoss, label_b, step, b);
  history.add_point(History::Plot::kDeviation, "between the losses", step, std::abs(a - b));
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

}  // namespace traindiff
