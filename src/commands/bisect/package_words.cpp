#include "commands/bisect/package_words.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "packages/copies.hpp"

namespace traindiff::commands {
namespace {

using fmt::format;
using packages::Distribution;

std::string phrase_of(const PackageRow& row) {
  const std::string& after = row.first_bad.empty() ? row.bad : row.first_bad;
  if (row.name == packages::Distribution::kStrayFiles)
    return "a file in site-packages that belongs to no package";
  if (row.last_good.empty()) return format("installing {} {}", row.name, after);
  if (after.empty()) return "removing " + row.name;
  if (row.last_good == after) return format("another copy of {} {}", row.name, after);
  if (row.first_bad.empty()) return format("{} {} -> {}", row.name, row.last_good, after);
  if (row.untested.empty()) return row.name + " " + after;
  return format("a release of {} from {} to {}", row.name, row.untested.front(), after);
}

std::string words_to_install(const Distribution& package) {
  if (package.is_editable) return "-e " + shell_quoted(package.origin);
  const std::string& url = package.url.empty() ? package.origin : package.url;
  return shell_quoted(
      packages::shown(url.empty() ? packages::pin_of(package.name, package.version)
                                  : packages::Requirement{.name = package.name, .url = url}));
}

std::string fix_for_copy(const Distribution& wanted, const Distribution& other) {
  const std::vector<std::string> files = files_that_differ(wanted, other);
  const std::string difference = files.empty() ? "" : "  # the copies differ in " + listed(files);
  if (is_as_published(wanted))
    return "pip install --force-reinstall --no-deps " + words_to_install(wanted) + difference;
  return format("use the copy of {} in {}{}", wanted.name, wanted.metadata.parent_path().string(),
                difference);
}

}  // namespace

std::string change_phrase(const std::vector<PackageRow>& rows) {
  std::vector<std::string> others;
  for (size_t i = 1; i < rows.size(); ++i) others.push_back(phrase_of(rows[i]));
  return phrase_of(rows.front()) +
         (others.empty() ? "" : format(" (which comes with {})", listed(others)));
}

std::string effect_phrase(std::optional<PackageRow::Effect> effect) {
  if (!effect) return "";
  return effect == PackageRow::Effect::kRounding ? ", but only by rounding"
                                                 : " by more than rounding: its behaviour changed";
}

std::string evidence_phrase(const PackageRow& row, const experiment::Proof& proof,
                            bool is_of_failure) {
  const std::string& after = row.first_bad.empty() ? row.bad : row.first_bad;
  const auto with = [&](const std::string& version, const char* copy) {
    if (row.last_good == after) return format("with {} copy of {}", copy, row.name);
    return version.empty() ? "without " + row.name : format("with {} {}", row.name, version);
  };
  std::string text =
      format("{0}, {1} of {2} {3}; {4}, {5} of {5} {6}", with(row.last_good, "one"),
             proof.without.runs, counted(proof.without.runs, "run"),
             is_of_failure ? "worked" : "gave the good result", with(after, "the other"),
             proof.with.runs, is_of_failure ? "failed" : "gave a different result");
  if (!row.untested.empty())
    text += format("; {} could not be installed or run", listed(row.untested));
  if (row.good != row.last_good || row.bad != after)
    text += format("; the sides have {} and {}", row.good, row.bad);
  return text;
}

std::string fix_for_packages(const PackageChanges& changes, const std::vector<PackageRow>& rows,
                             const packages::Selection& wanted,
                             const packages::Selection& changed) {
  const PackageRow& lead = rows.front();
  if (lead.name == PackageChange::kPython)
    return format("make the environment with Python {} of {}", lead.good,
                  wanted.python->base.string());
  const Distribution* pinned = wanted.find(lead.name);
  const Distribution* other = changed.find(lead.name);
  if (lead.name == Distribution::kStrayFiles) {
    std::vector<std::string> files;
    for (const Distribution* side : {other, pinned}) {
      if (side == nullptr) continue;
      for (const auto& entry : side->entries) add_once(files, entry.place);
    }
    return "make these the same in both environments: " + listed(files, 8);
  }
  if (pinned != nullptr && other != nullptr && pinned->origin.empty() &&
      pinned->version == other->version)
    return fix_for_copy(*pinned, *other);

  std::vector<std::string> names;
  for (const PackageRow& row : rows) {
    if (&row == &lead || !row.last_good.empty()) names.push_back(row.name);
  }
  std::vector<std::string> pins;
  std::vector<std::string> removed;
  for (const std::string& name : changes.moved_along(names, wanted)) {
    if (wanted.find(name) == nullptr) removed.push_back(name);
    if (wanted.find(name) != nullptr) pins.push_back(words_to_install(*wanted.find(name)));
  }
  // In this order, since a package that goes may take another's files along.
  std::vector<std::string> commands;
  if (!removed.empty()) commands.push_back("pip uninstall " + shell_command(removed));
  if (!pins.empty()) commands.push_back("pip install " + joined(pins, " "));
  const bool needs_its_python = pinned != nullptr && !pinned->runs_on(*changes.bad().python);
  return joined(commands, "; ") +
         (needs_its_python
              ? format("  # tried on Python {}, which it may need", wanted.python->version())
              : "");
}

}  // namespace traindiff::commands
