#include "compare/checkpoints/checkpoint_comparison.hpp"

#include <algorithm>
#include <unordered_map>

#include <unordered_set>
#include "base/text.hpp"
#include "compare/checkpoints/tensor_matching.hpp"
#include "compare/checkpoints/value_comparison.hpp"
#include "formats/values/any_file.hpp"
#include "tensor/difference.hpp"

namespace traindiff::compare {
namespace {

std::optional<TensorType> type_of(const Tensor* tensor) {
  return tensor ? std::optional(TensorType{tensor->dtype, tensor->shape}) : std::nullopt;
}

bool has_values_to_compare(const TensorPair& pair) {
  return pair.a && pair.b && pair.a->shape == pair.b->shape && pair.a->values && pair.b->values;
}

bool has_digests_to_compare(const TensorPair& pair) {
  return pair.a && pair.b && (!pair.a->values || !pair.b->values) &&
         type_of(pair.a) == type_of(pair.b);
}

class Comparison {
 public:
  Comparison(const formats::Checkpoint& a, const formats::Checkpoint& b,
             const CompareOptions& options)
      : a_(a), b_(b), options_(options), matching_(match_tensors(a, b, options.filter)) {}

  Report run() && {
    report_.notes = matching_.notes;
    compare_tensors();
    compare_attributes();
    compare_scalars();
    list_skipped();
    note_missing(a_, &TensorPair::a, &TensorPair::b);
    note_missing(b_, &TensorPair::b, &TensorPair::a);
    update_max_abs(report_);
    sum_up();
    return std::move(report_);
  }

 private:
  void compare_tensors() {
    for (const TensorPair& pair : matching_.pairs) {
      if (!pair.a) continue;
      ++report_.tensors;
      report_.elements += element_count(pair.a->shape);
    }
    compare_pairs(matching_.pairs);
  }

  // In batches, so that of very many tensors only the rows are ever held.
  void compare_pairs(std::span<const TensorPair> pairs) {
    constexpr size_t kBatch = 4096;
    report_.differing.reserve(report_.differing.size() + pairs.size());
    for (size_t done = 0; done < pairs.size(); done += kBatch) {
      const size_t count = std::min(kBatch, pairs.size() - done);
      const auto advance = [&](double fraction) {
        options_.progress((static_cast<double>(done) + fraction * static_cast<double>(count)) /
                          static_cast<double>(pairs.size()));
      };
      compare_batch(pairs.subspan(done, count), options_.progress ? Progress(advance) : nullptr);
    }
  }

  void compare_batch(std::span<const TensorPair> pairs, const Progress& progress) {
    std::vector<TensorPair> by_value;
    std::vector<const Tensor*> by_digest;
    for (const TensorPair& pair : pairs) {
      if (has_values_to_compare(pair)) by_value.push_back(pair);
      if (has_digests_to_compare(pair)) by_digest.insert(by_digest.end(), {pair.a, pair.b});
    }
    std::vector<Difference> differences =
        measure_differences(by_value, options_.tolerance, progress);
    const std::vector<Digest> digests = digests_of(by_digest, progress);

    auto difference = differences.begin();
    auto digest = digests.begin();
    for (const TensorPair& pair : pairs) {
      if (has_values_to_compare(pair)) {
        add_measured(pair, std::move(*difference++));
      } else if (has_digests_to_compare(pair)) {
        if (digest[0] != digest[1]) {
          add_row(pair);
          ++unmeasured_;
        }
        digest += 2;
      } else {
        add_row(pair);
      }
    }
  }

  // Attributes often copy a tensor, so they are listed only where they alone keep two checkpoints
  // from being the same. Against a checkpoint without any, such as a state_dict, they are skipped.
  void compare_attributes() {
    const formats::Checkpoint a{.tensors = a_.attributes};
    const formats::Checkpoint b{.tensors = b_.attributes};
    const std::vector<TensorPair> pairs = match_tensors(a, b, options_.filter).pairs;
    if (a.tensors.empty() != b.tensors.empty() && !pairs.empty() && !options_.lone_values_count) {
      std::vector<std::string> names;
      names.reserve(pairs.size());
      for (const TensorPair& pair : pairs) names.push_back((pair.a ? pair.a : pair.b)->name);
      report_.skipped.add(finding::OneSidedAttributes{(a.tensors.empty() ? b_ : a_).label, names});
    } else if (std::all_of(report_.differing.begin(), report_.differing.end(),
                           [](const TensorRow& row) { return row.within_tolerance; })) {
      const size_t rows = report_.differing.size();
      compare_pairs(pairs);
      report_.tensors += std::count_if(report_.differing.begin() + static_cast<ptrdiff_t>(rows),
                                       report_.differing.end(),
                                       [](const TensorRow& row) { return row.a.has_value(); });
    }
  }

  TensorRow& add_row(const TensorPair& pair) {
    TensorRow row{.name = (pair.a ? pair.a : pair.b)->name,
                  .kind = Kind::kFile,
                  .a = type_of(pair.a),
                  .b = type_of(pair.b)};
    if (row.a && row.b && row.a->shape == row.b->shape && pair.a->stored_digest &&
        pair.b->stored_digest)
      row.digests = {*pair.a->stored_digest, *pair.b->stored_digest};
    return report_.differing.emplace_back(std::move(row));
  }

  void add_measured(const TensorPair& pair, Difference difference) {
    const bool same_dtype = pair.a->dtype == pair.b->dtype;
    if (same_dtype && difference.deviation.mismatched == 0) return;
    TensorRow& row = add_row(pair);
    row.deviation = std::move(difference.deviation);
    row.within_tolerance = same_dtype && difference.all_close;
  }

  // Bare weights, another format or a wrapped model lack plain values for reasons of their own.
  void compare_scalars() {
    const std::vector<formats::PlainValue> a = formats::values_of(a_);
    const std::vector<formats::PlainValue> b = formats::values_of(b_);
    const bool are_alike = options_.lone_values_count ||
                           (a_.tensors.empty() && b_.tensors.empty()) ||
                           (!a_.members.empty() && !b_.members.empty()) ||
                           (share_a_name(a, b) && matching_.notes.empty() &&
                            (a_.format == b_.format || a_.scalars.empty() || b_.scalars.empty()));
    compare_values(a, b, are_alike, options_, report_);
    if (!are_alike) {
      skip_lone_values(a, b, a_.label);
      skip_lone_values(b, a, b_.label);
    }
    std::vector<std::string> excused;
    for (const ScalarRow& row : report_.scalars) {
      add_scalar_facts(row, report_.facts);
      if (row.outcome == ScalarRow::Outcome::kExcused) excused.push_back(row.name);
    }
    report_.excused.add_names<finding::Bookkeeping>(excused);
    std::stable_sort(report_.scalars.begin(), report_.scalars.end(),
                     [](auto& left, auto& right) { return left.outcome < right.outcome; });
  }

  void skip_lone_values(const std::vector<formats::PlainValue>& own,
                        const std::vector<formats::PlainValue>& other, const std::string& label) {
    std::unordered_set<std::string_view> shared;
    for (const formats::PlainValue& value : other) shared.insert(value.name);
    std::vector<std::string> names;
    for (const formats::PlainValue& value : own) {
      if (value.standing != formats::Standing::kBookkeeping && !shared.contains(value.name) &&
          options_.filter.accepts(value.name))
        names.push_back(value.name);
    }
    if (!names.empty()) report_.skipped.add(finding::OneSidedValues{label, names});
  }

  void list_skipped() {
    for (const formats::Checkpoint* side : {&a_, &b_}) {
      for (const formats::UnreadableTensor& each : side->unreadable) {
        if (!options_.filter.accepts(each.name)) continue;
        ++unreadable_;
        report_.facts.doubts.add(finding::Undecodable{each.name, side->label, each.reason});
        report_.skipped.add(finding::LeftUndecoded{each.name, side->label, each.reason});
      }
    }
    report_.skipped.add_names<finding::LeftOutByName>(matching_.filtered_out);
  }

  // A tensor that is missing because a format stores tied weights once is a puzzle without this.
  void note_missing(const formats::Checkpoint& side, const Tensor* TensorPair::*own,
                    const Tensor* TensorPair::*other) {
    std::unordered_map<uint64_t, const Tensor*> lone_at;
    for (const TensorPair& pair : matching_.pairs) {
      if (pair.*other || !(pair.*own)->values) continue;
      if (const auto range = (pair.*own)->values->file_range()) lone_at[range->offset] = pair.*own;
    }
    for (const TensorPair& pair : matching_.pairs) {
      if (lone_at.empty() || !pair.a || !pair.b) continue;
      const std::optional<FileRange> range = (pair.*own)->values->file_range();
      const auto lone = range ? lone_at.find(range->offset) : lone_at.end();
      if (lone == lone_at.end() || lone->second->values->file_range() != range) continue;
      report_.notes.add(finding::TiedTensor{lone->second->name, side.label, (pair.*own)->name});
      lone_at.erase(lone);
    }
  }

  void sum_up() {
    const std::vector<TensorRow>& rows = report_.differing;
    const auto close = static_cast<size_t>(std::count_if(
        rows.begin(), rows.end(), [](const TensorRow& row) { return row.within_tolerance; }));
    // A digest cannot tell a close tensor from a different one.
    const size_t unknown = options_.tolerance.is_exact() ? 0 : unmeasured_;
    const finding::Sides sides{a_.label, b_.label};
    if (unmeasured_ > 0) report_.notes.add(finding::HashListHasNoValues());
    Facts& facts = report_.facts;
    facts.differs |= rows.size() > close + unknown;
    facts.is_close |= close > 0;
    // Equal settings beside weights that were all left out are no agreement.
    facts.compared =
        !matching_.pairs.empty() ||
        (facts.compared && (matching_.filtered_out.empty() || !options_.filter.include.empty()));
    if (unknown > 0) facts.doubts.add(finding::ToleranceNeedsValues());
    conclude(report_);
    if (exit_status(report_.verdict) == 0) {
      report_.headline = agreement_of(report_, sides, options_);
    } else if (report_.verdict == Verdict::kInconclusive && facts.doubts.empty()) {
      report_.headline = finding::NothingToCompare();
      report_.reason = matching_.filtered_out.empty() ? Finding(finding::NoTensor{sides})
                                                      : finding::NothingSelected();
    } else if (report_.verdict == Verdict::kInconclusive && unreadable_ > 0) {
      report_.headline = finding::NotAllDecoded{sides};
    } else {
      report_.headline = finding::Compared{sides};
    }
  }

  const formats::Checkpoint& a_;
  const formats::Checkpoint& b_;
  const CompareOptions& options_;
  TensorMatching matching_;
  Report report_;
  size_t unreadable_ = 0;
  size_t unmeasured_ = 0;
};

}  // namespace

finding::CheckpointsAgree agreement_of(const Report& report, const finding::Sides& sides,
                                       const CompareOptions& options) {
  return {
      .sides = sides,
      .within = report.verdict == Verdict::kClose ? std::optional(options.tolerance) : std::nullopt,
      .tensors = report.tensors,
      .elements = report.elements};
}

Report compare_checkpoints(const formats::Checkpoint& a, const formats::Checkpoint& b,
                           const CompareOptions& options) {
  return Comparison(a, b, options).run();
}

}  // namespace traindiff::compare
