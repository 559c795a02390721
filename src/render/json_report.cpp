#include "render/json_report.hpp"

#include <cmath>
#include <nlohmann/json.hpp>
#include "render/phrases.hpp"
#include "render/words.hpp"

namespace traindiff::render {
namespace {

using Json = nlohmann::ordered_json;

Json number(std::optional<double> value) {
  if (!value) return nullptr;
  if (std::isnan(*value)) return "nan";
  if (std::isinf(*value)) return "inf";
  return *value;
}

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

template <typename T, typename Convert>
Json array_of(const std::vector<T>& items, Convert convert) {
  Json array = Json::array();
  for (const T& item : items) array.push_back(convert(item));
  return array;
}

Json sample_json(const Sample& sample) {
  return {{"index", sample.index}, {"a", sample.a}, {"b", sample.b}};
}

Json type_json(const std::optional<TensorType>& type) {
  if (!type) return nullptr;
  return {{"shape", type->shape}, {"dtype", dtype_name(type->dtype)}};
}

Json row_json(const TensorRow& row) {
  const std::optional<TensorType>& type = row.a ? row.a : row.b;
  const std::optional<Deviation>& deviation = row.deviation;
  Json json;
  json["name"] = row.name;
  json["kind"] = kind_name(row.kind);
  json["rank"] = row.rank;
  json["shape"] = type ? Json(type->shape) : Json();
  json["dtype"] = type ? Json(dtype_name(type->dtype)) : Json();
  json["max_abs"] = deviation ? number(deviation->max_abs) : Json();
  json["max_rel"] = deviation ? number(deviation->max_rel) : Json();
  json["max_ulp"] = deviation ? or_null(deviation->max_ulp) : Json();
  json["mismatched"] = deviation ? Json(deviation->mismatched) : Json();
  json["worst"] = deviation && deviation->worst ? sample_json(*deviation->worst) : Json();
  json["samples"] = deviation ? array_of(deviation->samples, sample_json) : Json::array();
  json["first_step"] = or_null(row.first_step);
  json["file"] = or_null(row.file);
  json["within_tolerance"] = row.within_tolerance;
  json["a"] = type_json(row.a);
  json["b"] = type_json(row.b);
  return json;
}

Json divergence_json(const std::optional<Divergence>& divergence) {
  if (!divergence) return nullptr;
  Json json = {{"step", or_null(divergence->step)}};
  json.update(row_json(divergence->tensor));
  json.erase("first_step");
  json["at_exit"] = divergence->at_exit;
  json["values_from_another_pair"] = divergence->values_from_another_pair;
  return json;
}

Json part_json(const FaultyPart& part) {
  Json json;
  json["stage"] = spelling(part.stage);
  json["step"] = part.step;
  json["names"] = part.names;
  json["file_a"] = or_null(part.file_in_a);
  json["line_a"] = part.line_in_a > 0 ? Json(part.line_in_a) : Json();
  json["source_a"] = or_null(part.source_in_a);
  json["settings"] = Json::array();
  for (const FaultyPart::Setting& each : part.settings)
    json["settings"].push_back({{"name", each.name}, {"a", each.a}, {"b", each.b}});
  json["script"] = or_null(part.script);
  return json;
}

Json package_json(const PackageRow& row) {
  return {{"name", row.name},
          {"good", or_null(row.good)},
          {"bad", or_null(row.bad)},
          {"last_good", or_null(row.last_good)},
          {"first_bad", or_null(row.first_bad)},
          {"untested", row.untested},
          {"effect", row.effect ? Json(spelling(*row.effect)) : Json()}};
}

Json cause_json(const Cause& cause) {
  Json json;
  json["id"] = spelling(cause.id);
  json["status"] = cause.proved ? "proved" : "likely";
  json["summary"] = cause.summary;
  json["file"] = or_null(cause.file);
  json["cell"] = cause.cell > 0 ? Json(cause.cell) : Json();
  json["line"] = cause.line > 0 ? Json(cause.line) : Json();
  json["line_status"] =
      cause.line > 0 ? Json(cause.line_confirmed ? "confirmed" : "guess") : Json();
  json["source"] = or_null(cause.source);
  json["library"] = or_null(cause.library);
  json["op"] = or_null(cause.op);
  json["variables"] = cause.variables;
  json["packages"] = array_of(cause.packages, package_json);
  json["evidence"] = cause.evidence;
  json["fix"] = or_null(cause.fix);
  json["fix_cost"] = number(cause.fix_cost);
  json["fix_cost_is_noise"] = cause.fix_cost_is_noise;
  json["part"] = cause.part ? part_json(*cause.part) : Json();
  return json;
}

Json experiment_json(const Experiment& experiment) {
  Json json;
  json["change"] = experiment.change;
  json["runs"] = experiment.runs;
  json["outcome"] = outcome_of(experiment);
  json["first_step"] = or_null(experiment.first_step);
  json["max_abs"] = number(experiment.max_abs);
  json["max_abs_is_bound"] = experiment.max_abs_is_bound;
  return json;
}

Json scalar_json(const ScalarRow& scalar) {
  return {{"name", scalar_phrase(scalar)}, {"a", scalar.a}, {"b", scalar.b}};
}

Json cell_json(const ResultTable::Cell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell)) return or_null(*text);
  if (const auto* whole = std::get_if<int64_t>(&cell)) return *whole;
  const auto* real = std::get_if<double>(&cell);
  return real != nullptr ? number(*real) : Json();
}

Json table_json(const ResultTable& table) {
  return array_of(table.rows, [&](const ResultTable::Row& row) {
    Json json;
    for (size_t i = 0; i < table.columns.size(); ++i) {
      json[table.columns[i].key] = i < row.cells.size() ? cell_json(row.cells[i]) : Json();
    }
    return json;
  });
}

}  // namespace

std::string render_json(const Report& report) {
  Json json;
  json["schema"] = 1;
  json["verdict"] = or_null(std::string(spelling(report.verdict)));
  json["headline"] = headline_of(report);
  json["profile"] = or_null(report.profile);
  json["runs"] = report.runs;
  json["launches"] = report.launches;
  json["steps"] = or_null(report.steps);
  json["tensors"] = report.tensors;
  json["elements"] = report.elements;
  json["files"] = report.files;
  json["max_abs"] = number(report.max_abs);
  json["max_abs_is_bound"] = report.max_abs_is_bound;
  json["first_divergence"] = divergence_json(report.first_divergence);
  json["differing"] = array_of(report.differing, row_json);
  json["scalars"] = array_of(report.scalars, scalar_json);
  json["causes"] = array_of(report.causes, cause_json);
  json["experiments"] = array_of(report.experiments, experiment_json);
  json["tables"] = Json::object();
  for (const ResultTable& table : report.tables) json["tables"][table.key] = table_json(table);
  json["leaned_on"] = words_for(report.leaned_on);
  json["excused"] = words_for(report.excused);
  json["skipped"] = words_for(report.skipped);
  json["notes"] = words_for(report.notes);
  json["warnings"] = words_for(report.warnings);
  json["error"] = or_null(words_for(report.reason));
  json["output_tail"] = report.output_tail;
  json["logs"] = report.logs;
  json["next"] = or_null(words_for(report.next));
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace traindiff::render
