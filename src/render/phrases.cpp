#include "render/phrases.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include <algorithm>

#include "base/text.hpp"

namespace traindiff::render {
namespace {

std::string side_text(const std::optional<TensorType>& type) {
  return type ? std::string(dtype_name(type->dtype)) + shape_text(type->shape) : "missing";
}

}  // namespace

std::string cell_text(const ResultTable::Cell& cell, int digits) {
  if (const auto* text = std::get_if<std::string>(&cell)) return *text;
  if (const auto* whole = std::get_if<int64_t>(&cell)) return std::to_string(*whole);
  const auto* real = std::get_if<double>(&cell);
  if (real == nullptr) return "";
  return digits <= 2 ? brief_number(*real) : fmt::format("{:.{}g}", *real, digits);
}

std::string type_text(const TensorRow& row) {
  if (row.a == row.b) return side_text(row.a);
  return side_text(row.a) + " vs " + side_text(row.b);
}

std::string tensor_phrase(const TensorRow& row) {
  std::string phrase = row.name;
  if (row.kind == Kind::kGradient) {
    phrase = "gradient of " + phrase;
  } else if (row.kind == Kind::kOptimizer) {
    phrase = "optimizer state " + phrase;
  } else if (row.kind != Kind::kLoss && row.kind != Kind::kFile) {
    phrase = fmt::format("{} {}", kind_name(row.kind), phrase);
  }
  if (!row.file.empty() && row.file != row.name) phrase += " in " + row.file;
  return phrase + rank_phrase(row.rank);
}

std::string deviation_phrase(const TensorRow& row) {
  if (!row.deviation || !row.a) return row.a == row.b ? "" : type_text(row);
  const Deviation& deviation = *row.deviation;
  const uint64_t elements = element_count(row.a->shape);
  if (elements == 1 && deviation.worst) return deviation.worst->a + " vs " + deviation.worst->b;
  // Past this, a count of ULPs says less than the difference itself.
  constexpr uint64_t kReadableUlps = 9999;
  const std::string size = deviation.max_ulp && *deviation.max_ulp <= kReadableUlps
                               ? grouped(*deviation.max_ulp) + " ULP"
                               : brief_number(deviation.max_abs);
  if (deviation.mismatched == elements)
    return fmt::format("all {} differ, by up to {}", counted(elements, "value"), size);
  return fmt::format("{} of {} {} {}", grouped(deviation.mismatched), counted(elements, "value"),
                     deviation.mismatched == 1 ? "differs, by" : "differ, by up to", size);
}

std::string step_phrase(const Divergence& divergence) {
  if (!divergence.step) return "";
  if (*divergence.step == 0 && !divergence.at_exit) return "step 0 (initial state)";
  return fmt::format("{}step {}", divergence.at_exit ? "exit, after " : "", *divergence.step);
}

std::string divergence_phrase(const Divergence& divergence) {
  std::string where = step_phrase(divergence);
  // Where one run only ends sooner, no tensor differs.
  if (!divergence.tensor.name.empty())
    where += (where.empty() ? "" : ", ") + tensor_phrase(divergence.tensor);
  const std::string size = deviation_phrase(divergence.tensor);
  if (size.empty()) return where;
  return fmt::format("{}: {}{}", where, size,
                     divergence.values_from_another_pair ? " (measured in a rerun)" : "");
}

uint64_t tensor_count(const Report& report) {
  return report.tensors +
         std::count_if(report.differing.begin(), report.differing.end(),
                       [](const TensorRow& row) { return !row.a && row.kind == Kind::kFile; });
}

std::string differing_phrase(const Report& report) {
  if (report.differing.empty()) return "";
  const uint64_t count = report.differing.size();
  return fmt::format("{} of {} {}{}", grouped(count), counted(tensor_count(report), "tensor"),
                     count == 1 ? "differs" : "differ",
                     report.steps > 0 ? fmt::format(" after step {}", *report.steps) : "");
}

std::string largest_difference_phrase(const Report& report) {
  const TensorRow* worst = worst_row(report.differing);
  if (worst == nullptr) return "";
  const std::optional<Sample>& sample = worst->deviation->worst;
  return fmt::format("{}{} in {}{}", report.max_abs_is_bound ? "at least " : "",
                     brief_number(worst->deviation->max_abs), tensor_phrase(*worst),
                     sample ? ", at " + sample_phrase(*sample) : "");
}

std::string sample_phrase(const Sample& sample) {
  return fmt::format("{}: {} vs {}", shape_text(sample.index), sample.a, sample.b);
}

std::string scalar_phrase(const ScalarRow& row) {
  return row.file.empty() ? row.name : row.name + " in " + row.file;
}

std::string place_phrase(const Cause& cause) {
  if (cause.line == 0) return cause.file;
  const std::string guess = cause.line_confirmed ? "" : " (unconfirmed)";
  if (cause.cell == 0) return fmt::format("{}:{}{}", cause.file, cause.line, guess);
  return fmt::format("{}, cell {}, line {}{}", cause.file, cause.cell, cause.line, guess);
}

std::string place_in_a(const FaultyPart& part) {
  return part.line_in_a == 0 ? "" : fmt::format("{}:{}", part.file_in_a, part.line_in_a);
}

std::vector<std::string> setting_phrases(const FaultyPart& part) {
  std::vector<std::string> phrases;
  phrases.reserve(part.settings.size());
  for (const FaultyPart::Setting& each : part.settings)
    phrases.push_back(fmt::format("{}: {} in A, {} in B", each.name, each.a, each.b));
  return phrases;
}

std::string cost_phrase(const Cause& cause) {
  if (!cause.fix_cost) return "";
  return fmt::format("{:+.0f}% step time{}", *cause.fix_cost * 100,
                     cause.fix_cost_is_noise ? ", which is within the noise" : "");
}

std::string scope_phrase(const finding::Scope& scope) {
  std::vector<std::string> parts;
  if (scope.steps > 0)
    parts.push_back(counted(scope.steps, "step") +
                    (scope.steps_are_passes ? " without gradients" : ""));
  if (scope.tensors > 0 || scope.files == 0)
    parts.insert(parts.end(), {counted(scope.tensors, "tensor"), counted(scope.elements, "value")});
  if (scope.files > 0) parts.push_back(counted(scope.files, "file"));
  return fmt::format("bit for bit under profile {}{}: {}", scope.profile,
                     scope.rests_on_our_seed ? ", but only because traindiff set a seed" : "",
                     joined(parts, ", "));
}

std::string rank_phrase(int rank) { return rank == 0 ? "" : fmt::format(" on rank {}", rank); }

std::string tolerance_phrase(const Tolerance& tolerance) {
  std::vector<std::string> parts;
  if (tolerance.rtol) parts.push_back(fmt::format("--rtol {}", *tolerance.rtol));
  if (tolerance.atol) parts.push_back(fmt::format("--atol {}", *tolerance.atol));
  if (tolerance.ulp) parts.push_back(fmt::format("--ulp {}", *tolerance.ulp));
  return joined(parts, " ");
}

}  // namespace traindiff::render
