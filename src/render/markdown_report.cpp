#include "render/markdown_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/escapes.hpp"
#include "base/text.hpp"
#include "render/phrases.hpp"
#include "render/text_report.hpp"
#include "render/words.hpp"

namespace traindiff::render {
namespace {

constexpr size_t kMostBytes = 60'000;  // GitHub refuses a comment of over 65,536 characters.
constexpr size_t kLongestText = 1000;
constexpr size_t kMostRows = 20;
constexpr size_t kMostCauses = 8;
constexpr size_t kMostRemarks = 5;

using Row = std::vector<std::string>;

std::string prose(std::string_view text) { return markdown_text(shortened(text, kLongestText)); }
std::string code(std::string_view text) { return markdown_code(shortened(text, kLongestText)); }

std::string item(std::string_view label, const std::string& content) {
  return content.empty() ? "" : fmt::format("- **{}:** {}\n", label, content);
}

std::string more(size_t total, size_t most) {
  return total > most ? fmt::format("\nAnd {} more.\n", grouped(total - most)) : "";
}

// A column in which no row has anything is left out.
std::string table(const Row& titles, const std::vector<Row>& rows) {
  if (rows.empty()) return "";
  std::vector<std::string> lines(2 + std::min(rows.size(), kMostRows), "|");
  for (size_t column = 0; column < titles.size(); ++column) {
    if (std::all_of(rows.begin(), rows.end(), [&](const Row& row) { return row[column].empty(); }))
      continue;
    lines[0] += fmt::format(" {} |", prose(titles[column]));
    lines[1] += "---|";
    for (size_t i = 2; i < lines.size(); ++i)
      lines[i] += fmt::format(" {} |", prose(rows[i - 2][column]));
  }
  return joined(lines, "\n") + "\n" + more(rows.size(), kMostRows);
}

std::string folded(std::string_view title, const std::string& content) {
  if (content.empty()) return "";
  return fmt::format("<details><summary>{}</summary>\n\n{}\n</details>\n", markup_text(title),
                     content);
}

std::string heading(const Report& report, const std::string& title) {
  constexpr std::array kMarks = {"✅", "❌", "⚠️"};
  const std::string name = spelling(report.verdict);
  return fmt::format("{}\n### {} traindiff{}\n\n{}\n\n{}\n", kMarkdownStart,
                     kMarks.at(exit_status(report.verdict)), name.empty() ? "" : ": " + name,
                     prose(sentence_of(report)), code(title));
}

std::string facts(const Report& report) {
  const auto& first = report.first_divergence;

  return item("Reason", prose(further_reason(report))) +
         item("First difference", first ? prose(divergence_phrase(*first)) : "") +
         item("In total", prose(differing_phrase(report))) +
         item("Largest difference", prose(largest_difference_phrase(report))) +
         item("Next", code(words_for(report.next)));
}

std::string cause_section(const Cause& cause) {
  std::vector<Row> packages;
  packages.reserve(cause.packages.size());
  for (const PackageRow& row : cause.packages)
    packages.push_back(
        {row.name, row.good, row.bad, row.first_bad, row.effect ? spelling(*row.effect) : ""});
  return fmt::format(
      "#### {}: {}\n\n{}{}{}\n{}", cause.proved ? "Proved" : "Likely", prose(cause.summary),
      item("Where", std::string(trimmed(code(place_phrase(cause)) + " " + code(cause.source)))),
      item("Evidence", prose(cause.evidence)), item("Fix", code(cause.fix)),
      table({"package", "good", "bad", "first bad", "effect"}, packages));
}

std::string remarks(const Report& report) {
  std::string text;
  for (const auto& [label, findings] : {std::pair("Warning", &report.warnings),
                                        {"Relies on", &report.leaned_on},
                                        {"Excused", &report.excused},
                                        {"Unchecked", &report.skipped},
                                        {"Note", &report.notes}}) {
    const std::vector<std::string> all = words_for(*findings);
    for (size_t i = 0; i < std::min(all.size(), kMostRemarks); ++i)
      text += item(label, prose(all[i]));
    if (all.size() > kMostRemarks)
      text += item(label, fmt::format("and {} more", all.size() - kMostRemarks));
  }
  return text;
}

std::vector<std::string> case_sections(std::vector<TestCase> cases) {
  const auto is_bad = [](const TestCase& each) {
    return each.result == TestCase::Result::kFailed || each.result == TestCase::Result::kError;
  };
  std::stable_partition(cases.begin(), cases.end(), is_bad);
  std::vector<Row> rows;
  std::vector<std::string> sections(1);
  for (const TestCase& each : cases) {
    rows.push_back({each.name, spelling(each.result), verdict_name(each.verdict),
                    each.first_step ? std::to_string(*each.first_step) : "", each.first_tensor,
                    each.cause});
    if (is_bad(each)) sections.push_back(folded(printable(each.name), markdown_block(each.text)));
  }
  sections.front() = table({"entry", "result", "verdict", "step", "tensor", "cause"}, rows);
  return sections;
}

}  // namespace

std::string render_markdown(const Report& report, const std::string& title,
                            const std::vector<TestCase>& cases) {
  std::vector<std::string> sections = {facts(report)};
  for (size_t i = 0; i < std::min(report.causes.size(), kMostCauses); ++i)
    sections.push_back(cause_section(report.causes[i]));
  sections.push_back(more(report.causes.size(), kMostCauses));
  if (!cases.empty()) {
    for (std::string& section : case_sections(cases)) sections.push_back(std::move(section));
  }
  if (const std::string text = remarks(report); !text.empty())
    sections.push_back("#### Remarks\n\n" + text);
  if (cases.empty() && exit_status(report.verdict) != 0)
    sections.push_back(folded("Full report", markdown_block(render_text(report, {}))));

  std::string text = heading(report, title);
  for (const std::string& section : sections) {
    if (text.size() + section.size() > kMostBytes)
      return text + "\nThe rest is too long for a summary; see the log.\n";
    if (!section.empty()) text += (text.ends_with("\n\n") ? "" : "\n") + section;
  }
  return text;
}

}  // namespace traindiff::render
