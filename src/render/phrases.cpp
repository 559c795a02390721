#include "render/phrases.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "base/text.hpp"

namespace traindiff {
namespace {

std::string side_text(const std::optional<TensorType>& type) {
  return type ? std::string(dtype_name(type->dtype)) + shape_text(type->shape) : "missing";
}

}  // namespace

std::string brief_number(double value) {
  if (std::isnan(value)) return "nan";
  if (std::abs(value) >= 100 && std::abs(value) < 1e6) return fmt::format("{:.0f}", value);
  return fmt::format("{:.2g}", value);
}

std::string cell_text(const ResultTable::Cell& cell, int digits) {
  if (const auto* text = std::get_if<std::string>(&cell)) return *text;
  if (const auto* whole = std::get_if<int64_t>(&cell)) return std::to_string(*whole);
  const auto* real = std::get_if<double>(&cell);
  if (real == nullptr) return "";
  return digits <= 2 ? brief_number(*real) : fmt::format("{:.{}g}", *real, digits);
}

std::string shape_text(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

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
  if (row.rank != 0) phrase += fmt::format(" on rank {}", row.rank);
  return phrase;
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
  return fmt::format("{} of {}, up to {}", grouped(deviation.mismatched),
                     counted(elements, "value"), size);
}

std::string step_phrase(const Divergence& divergence) {
  if (!divergence.step) return "";
  return fmt::format("{}step {}", divergence.at_exit ? "exit, after " : "", *divergence.step);
}

std::string divergence_phrase(const Divergence& divergence) {
  std::string where = step_phrase(divergence);
  // Where one run only ends sooner, no tensor differs.
  if (!divergence.tensor.name.empty())
    where += (where.empty() ? "" : ", ") + tensor_phrase(divergence.tensor);
  const std::string size = deviation_phrase(divergence.tensor);
  if (size.empty()) return where;
  return fmt::format("{} ({}{})", where, size,
                     divergence.values_from_another_pair ? ", in another pair of runs" : "");
}

std::string excuse_phrase(const std::vector<std::string>& values) {
  return "times, paths, ids and other bookkeeping: " + listed(values);
}

std::string scalar_phrase(const ScalarRow& row) {
  return row.file.empty() ? row.name : row.name + " in " + row.file;
}

std::string place_phrase(const Cause& cause) {
  if (cause.line == 0) return cause.file;
  return fmt::format("{}:{}{}", cause.file, cause.line,
                     cause.proved && !cause.line_confirmed ? " (a guess)" : "");
}

std::string cost_phrase(const Cause& cause) {
  if (!cause.fix_cost) return "";
  return fmt::format("{:+.0f}% step time{}", *cause.fix_cost * 100,
                     cause.fix_cost_is_noise ? ", which is within the noise" : "");
}

std::string agreement_phrase(const Report& report) {
  return fmt::format("{} runs agree bit for bit under profile {}{}: {}", report.runs,
                     report.profile, seed_phrase(report), extent_phrase(report));
}

std::string seed_phrase(const Report& report) {
  return report.rests_on_our_seed ? ", with a seed that only traindiff set" : "";
}

std::string extent_phrase(const Report& report) {
  std::vector<std::string> parts;
  if (report.steps > 0) parts.push_back(counted(*report.steps, "step"));
  if (report.tensors > 0 || report.files == 0)
    parts.insert(parts.end(),
                 {counted(report.tensors, "tensor"), counted(report.elements, "value")});
  if (report.files > 0) parts.push_back(counted(report.files, "file"));
  return joined(parts, ", ");
}

}  // namespace traindiff
