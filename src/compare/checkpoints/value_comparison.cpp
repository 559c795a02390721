#include "compare/checkpoints/value_comparison.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "tensor/difference.hpp"

namespace traindiff::compare {
namespace {

using Outcome = ScalarRow::Outcome;

Tensor tensor_of(const formats::PlainValue& value) {
  const std::vector<double>& numbers = value.numbers;
  const auto* bytes = reinterpret_cast<const char*>(numbers.data());
  return {value.name,
          DType::kFloat64,
          {static_cast<int64_t>(numbers.size())},
          memory_source({bytes, numbers.size() * sizeof(double)})};
}

// Of the two sides' judgements, the one that is less forgiving.
Outcome outcome_for(const formats::PlainValue* a, const formats::PlainValue* b,
                    const CompareOptions& options) {
  if (a != nullptr && b != nullptr && a->essence == b->essence) return Outcome::kExcused;
  const formats::Standing standing =
      std::min((a != nullptr ? a : b)->standing, (b != nullptr ? b : a)->standing);
  if (standing == formats::Standing::kBookkeeping ||
      (standing == formats::Standing::kDoubtful && options.excuses_doubtful) ||
      (standing == formats::Standing::kSetting && options.settings_may_differ))
    return Outcome::kExcused;
  return standing == formats::Standing::kDoubtful ? Outcome::kDoubtful : Outcome::kCounts;
}

ScalarRow row_for(const formats::PlainValue* a, const formats::PlainValue* b,
                  const CompareOptions& options) {
  ScalarRow row{(a != nullptr ? a : b)->name, a != nullptr ? a->text : kMissingValue,
                b != nullptr ? b->text : kMissingValue, outcome_for(a, b, options)};
  if (row.outcome == Outcome::kExcused || a == nullptr || b == nullptr) return row;
  const auto is_negative = [](double number) { return !(number >= 0); };
  if (a->numbers.empty() || a->numbers.size() != b->numbers.size()) return row;
  row.may_be_duration = std::none_of(a->numbers.begin(), a->numbers.end(), is_negative) &&
                        std::none_of(b->numbers.begin(), b->numbers.end(), is_negative);
  Difference difference = measure_difference(tensor_of(*a), tensor_of(*b), options.tolerance);
  row.count = a->numbers.size();
  if (difference.deviation.mismatched == 0) return row;  // They are spelled in another way.
  if (difference.all_close) row.outcome = Outcome::kClose;
  row.deviation = std::move(difference.deviation);
  return row;
}

}  // namespace

void compare_values(const std::vector<formats::PlainValue>& a,
                    const std::vector<formats::PlainValue>& b, bool lone_values_count,
                    const CompareOptions& options, Report& report) {
  std::unordered_map<std::string_view, const formats::PlainValue*> unpaired;
  for (const formats::PlainValue& value : b) unpaired.emplace(value.name, &value);
  const auto add = [&](const formats::PlainValue* left, const formats::PlainValue* right) {
    const formats::PlainValue& either = *(left != nullptr ? left : right);
    if (!options.filter.accepts(either.name)) return;
    if (left != nullptr && right != nullptr) {
      report.facts.compared |= either.standing != formats::Standing::kBookkeeping;
      const bool has_bits = left->exact && right->exact;
      if (has_bits ? left->exact == right->exact : left->essence == right->essence) return;
    } else if (!lone_values_count || either.standing == formats::Standing::kBookkeeping) {
      return;
    }
    report.scalars.push_back(row_for(left, right, options));
  };
  for (const formats::PlainValue& value : a) {
    const auto other = unpaired.extract(value.name);
    add(&value, other ? other.mapped() : nullptr);
  }
  for (const formats::PlainValue& value : b) {
    if (unpaired.contains(value.name)) add(nullptr, &value);
  }
}

std::string first_out_of_order(const std::vector<formats::PlainValue>& a,
                               const std::vector<formats::PlainValue>& b) {
  std::unordered_map<std::string_view, size_t> places;
  for (size_t i = 0; i < b.size(); ++i) places.emplace(b[i].name, i);
  const formats::PlainValue* previous = nullptr;
  for (const formats::PlainValue& value : a) {
    if (value.standing != formats::Standing::kResult || !places.contains(value.name)) continue;
    if (previous != nullptr && places[value.name] < places[previous->name]) return previous->name;
    previous = &value;
  }
  return "";
}

bool share_a_name(const std::vector<formats::PlainValue>& a,
                  const std::vector<formats::PlainValue>& b) {
  std::unordered_set<std::string_view> names;
  for (const formats::PlainValue& value : a) {
    if (value.standing != formats::Standing::kBookkeeping) names.insert(value.name);
  }
  return std::any_of(b.begin(), b.end(), [&](auto& value) { return names.contains(value.name); });
}

}  // namespace traindiff::compare
