#include "render/html/html_report.hpp"

#include <fmt/core.h>

#include <array>

#include "base/error.hpp"
#include "base/escapes.hpp"
#include "base/text.hpp"
#include "render/html/assets.hpp"
#include "render/html/history_data.hpp"
#include "render/html/tables.hpp"
#include "render/phrases.hpp"
#include "render/words.hpp"

namespace traindiff::render {
namespace {

using html::section;

std::string element(std::string_view tag, std::string_view text) {
  return text.empty() ? "" : fmt::format("<{0}>{1}</{0}>", tag, markup_text(text));
}

std::string fact(std::string_view label, const std::string& content) {
  return content.empty() ? "" : fmt::format("<dt>{}</dt><dd>{}</dd>\n", label, content);
}

std::string list_of_facts(const std::string& facts) {
  return facts.empty() ? "" : "<dl>\n" + facts + "</dl>\n";
}

std::string first_divergence_text(const Report& report) {
  return report.first_divergence ? divergence_phrase(*report.first_divergence) : "";
}

std::string scope_text(const Report& report) {
  std::vector<std::string> parts;
  if (report.runs > 0) parts.push_back(counted(report.runs, "run"));
  if (report.steps > 0) parts.push_back(counted(*report.steps, "step"));
  if (report.tensors > 0) parts.push_back(counted(tensor_count(report), "tensor"));
  if (report.elements > 0) parts.push_back(counted(report.elements, "value"));
  if (!report.profile.empty()) parts.push_back("profile " + report.profile);
  return joined(parts, ", ");
}

std::string header(const Report& report, const std::string& title) {
  const std::string sentence = sentence_of(report);
  std::string warnings;
  for (const std::string& text : words_for(report.warnings))
    warnings += fact("warning", markup_text(text));
  return fmt::format(
      "<header class=\"status{}\">\n<h1><span id=\"verdict\">{}</span> {}</h1>\n<p>{}</p>\n{}"
      "</header>\n",
      exit_status(report.verdict), spelling(report.verdict), markup_text(sentence),
      element("code", title),
      list_of_facts(fact("reason", markup_text(further_reason(report))) +
                    fact("first diff", markup_text(first_divergence_text(report))) +
                    fact(report.steps > 0 ? "at the end" : "in total",
                         markup_text(differing_phrase(report))) +
                    fact("max diff", markup_text(largest_difference_phrase(report))) +
                    fact("compared", markup_text(scope_text(report))) + warnings));
}

std::string cause_html(const Cause& cause) {
  const std::string place = place_phrase(cause);
  const std::string cost = cost_phrase(cause);
  const FaultyPart part = cause.part.value_or(FaultyPart());
  return fmt::format(
      "<article class=\"cause {0}\">\n<h3><span class=\"tag\">{0}</span> {1} {2}</h3>\n{3}"
      "</article>\n",
      cause.proved ? "proved" : "likely", markup_text(cause.summary),
      element("small", spelling(cause.id)),
      list_of_facts(
          fact("where", element("code", place) + element("pre", cause.source)) +
          fact("library", element("code", cause.library)) +
          fact("in A", element("code", place_in_a(part)) + element("pre", part.source_in_a)) +
          fact("settings", element("pre", joined(setting_phrases(part), "\n"))) +
          fact("script", element("code", part.script)) + fact("op", element("code", cause.op)) +
          fact("variables", element("code", joined(cause.variables, " "))) +
          fact("evidence", markup_text(cause.evidence)) + fact("fix", element("pre", cause.fix)) +
          fact("fix cost", cost)));
}

std::string parts_html(const std::vector<PartRow>& parts) {
  constexpr std::array kStates = {"agrees", "faulty", "differs"};
  std::string rows;
  for (const PartRow& part : parts) {
    rows += fmt::format(
        "<li class=\"{0}\"><code>{1}</code><span><b>{0}</b> {2}</span><code>{3}</code></li>\n",
        kStates.at(static_cast<size_t>(part.state)), markup_text(part.a),
        brief_number(part.distance), markup_text(part.b));
  }
  if (rows.empty()) return "";
  return "<ol class=\"parts\">\n<li><b>A</b><span>relative distance</span><b>B</b></li>\n" + rows +
         "</ol>\n";
}

std::string case_html(const TestCase& each) {
  constexpr std::array kResults = {"passed", "failed", "error", "skipped"};
  const bool is_bad =
      each.result == TestCase::Result::kFailed || each.result == TestCase::Result::kError;
  return fmt::format(
      "<details class=\"{0}\"{1}><summary><span class=\"tag\">{0}</span> {2} {3}</summary>{4}"
      "</details>\n",
      kResults[static_cast<size_t>(each.result)], is_bad ? " open" : "", element("b", each.name),
      markup_text(each.message), element("pre", each.text));
}

std::string history_html(const Report& report) {
  if (!report.history) return "";
  try {
    const History history = report.history();
    if (history.rows().empty() && history.curves().empty()) return "";
    return "<noscript>The heat map and the curves need JavaScript.</noscript>\n"
           "<div id=\"map\"></div>\n<div id=\"charts\"></div>\n"
           "<script type=\"application/json\" id=\"history-data\">" +
           html::history_json(history) + "</script>\n";
  } catch (const Error& error) {
    return element("p", std::string("The steps cannot be shown: ") + error.what());
  }
}

std::string remarks_html(const Report& report) {
  std::string facts;
  const auto add = [&](std::string_view label, const std::vector<std::string>& texts) {
    for (const std::string& text : texts) facts += fact(label, markup_text(text));
  };
  add("relies on", words_for(report.leaned_on));
  add("excused", words_for(report.excused));
  add("unchecked", words_for(report.skipped));
  add("note", words_for(report.notes));
  for (const std::string& log : report.logs) facts += fact("log", element("code", log));
  return list_of_facts(facts + fact("next", element("pre", words_for(report.next))));
}

}  // namespace

std::string render_html(const Report& report, const std::string& title,
                        const std::vector<TestCase>& cases) {
  std::string causes;
  for (const Cause& cause : report.causes) causes += cause_html(cause);
  std::string entries;
  for (const TestCase& each : cases) entries += case_html(each);

  std::string body =
      header(report, title) + section("causes", "Causes", causes) +
      section("parts", "The two sides, layer by layer", parts_html(report.parts)) +
      section("output", "Last output", element("pre", joined(report.output_tail, "\n"))) +
      section("entries", "Results", entries) +
      section("history", "Step by step", history_html(report));
  if (!report.tables_cover_differing) body += html::table_section(html::tensor_table(report));
  for (const ResultTable& table : report.tables) body += html::table_section(table);
  body += html::table_section(html::experiment_table(report)) +
          html::table_section(html::scalar_table(report)) +
          section("remarks", "Remarks", remarks_html(report));
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{} {}</title>
<style>
{}</style>
</head>
<body>
{}<script>
{}</script>
</body>
</html>
)",
                     spelling(report.verdict), markup_text(title), html::kStyle, body,
                     html::kScript);
}

}  // namespace traindiff::render
