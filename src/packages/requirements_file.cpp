#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/limited_read.hpp"
#include "base/text.hpp"
#include "launch/settings/knobs.hpp"
#include "launch/settings/secrets.hpp"
#include "launch/settings/setup.hpp"
#include "packages/package_list.hpp"

namespace traindiff::packages {
namespace {

constexpr SizeLimit kListLimit{size_t{64} << 20U, "a list of packages or variables"};

struct Line {
  int number = 0;
  std::string text;
};

// Joined where they end in a backslash, and without comments.
std::vector<Line> lines_in(const std::string& text) {
  std::vector<Line> lines;
  bool continues = false;
  int number = 0;
  for (const std::string& raw : split(replaced(text, {{"\t", " "}}), '\n')) {
    ++number;
    std::string_view line = trimmed(raw);
    line = trimmed(line.substr(0, line.starts_with('#') ? 0 : line.find(" #")));
    if (!continues) lines.push_back({number});
    continues = line.ends_with('\\');
    lines.back().text.append(line.substr(0, line.size() - (continues ? 1 : 0))) += ' ';
  }
  for (Line& line : lines) line.text = std::string(trimmed(line.text));
  std::erase_if(lines, [](const Line& line) { return line.text.empty(); });
  return lines;
}

std::optional<Requirement> requirement_in(const std::string& line) {
  return Requirement::parse(line.substr(0, line.find(" --")));
}

// A wheel, or an address with #egg=NAME, stands for a package without a name before it.
std::optional<Requirement> requirement_at(const std::string& place, const fs::path& folder) {
  constexpr std::string_view kEgg = "#egg=";
  const bool is_url = place.find("://") != std::string::npos;
  const size_t egg = is_url ? place.find(kEgg) : std::string::npos;
  const std::string address = place.substr(0, place.find('#'));
  if (!Requirement::parse(place).value_or(Requirement()).url.empty() ||
      (egg == std::string::npos && !address.ends_with(".whl")))
    return std::nullopt;
  const bool has_egg = egg != std::string::npos;
  const std::string name =
      has_egg ? place.substr(egg + kEgg.size()) : fs::path(address).filename().string();
  std::optional<Requirement> requirement =
      Requirement::parse(name.substr(0, name.find(has_egg ? '&' : '-')));
  std::error_code ignored;
  const fs::path file = fs::exists(folder / place, ignored) ? folder / place : fs::path(place);
  if (requirement) requirement->url = is_url ? place : fs::absolute(file).string();
  return requirement;
}

// pip fills in ${NAME}, which keeps passwords out of the file.
std::string with_variables(std::string text) {
  if (text.find("${") == std::string::npos) return text;
  for (const auto& [name, value] : launch::current_environment())
    text = replaced(text, {{"${" + name + "}", value}});
  return text;
}

class RequirementsReader {
 public:
  explicit RequirementsReader(const Settings& markers) : markers_(markers) {}

  void read(const ListFile& list, bool as_constraints) {
    const fs::path& file = list.path;
    if (!seen_.emplace(fs::absolute(file).lexically_normal(), as_constraints).second) return;
    for (const Line& line : lines_in(with_plain_spaces(normalised_text(list.bytes)))) {
      try {
        read_line(with_variables(line.text), file.parent_path(), as_constraints);
      } catch (const Error& error) {
        throw Error(fmt::format("{}, line {}: {}", file.string(), line.number, error.what()));
      }
    }
  }

  PackageList list() && { return std::move(list_); }

 private:
  void read_line(const std::string& line, const fs::path& folder, bool as_constraint) {
    if (line.starts_with('-')) return read_options(line, folder, as_constraint);
    const std::string first_word = line.substr(0, line.find_first_of(" ;"));
    std::optional<Requirement> requirement = requirement_at(first_word, folder);
    if (!requirement) requirement = requirement_in(line);
    if (!requirement && (first_word.starts_with('.') || first_word.starts_with('/') ||
                         first_word.starts_with("file:"))) {
      list_.folders.insert(first_word);
      return;
    }
    if (!requirement) {
      throw Error(
          fmt::format("'{}' is not a valid requirement; write NAME==VERSION, or NAME @ URL",
                      shortened(launch::without_secrets(line, launch::current_environment()), 80)));
    }
    if (marker_holds(requirement->marker, markers_))
      (as_constraint ? list_.constraints : list_.requirements).push_back(std::move(*requirement));
  }

  void read_options(const std::string& line, const fs::path& folder, bool as_constraints) {
    std::istringstream words(line);
    for (std::string word; words >> word && word.starts_with('-');) {
      const bool is_long = word.starts_with("--");
      const size_t end = is_long ? std::min(word.find('='), word.size()) : 2;
      const std::string name = word.substr(is_long ? 2 : 1, end - (is_long ? 2 : 1));
      std::string value = word.substr(std::min(word.size(), is_long ? end + 1 : end));
      const bool is_flag = name == "no-index" || name == "pre" || name == "prefer-binary" ||
                           name == "require-hashes";
      if (value.empty() && !is_flag) words >> std::quoted(value);
      const bool is_constraint = name == "c" || name == "constraint";
      if (is_constraint || name == "r" || name == "requirement") {
        if (!fs::is_regular_file(folder / value))
          throw Error("there is no file " + (folder / value).string());
        read({folder / value, read_list_bytes(folder / value)}, as_constraints || is_constraint);
      } else if (name == "e" || name == "editable") {
        const bool is_folder = value.find("://") == std::string::npos;
        if (is_folder) list_.folders.insert(value);
        if (!is_folder) read_line(value, folder, as_constraints);
      } else {
        list_.sources.add_option(name, value, folder);
      }
    }
  }

  const Settings& markers_;
  std::set<std::pair<fs::path, bool>> seen_;
  PackageList list_;
};

bool has_small_letter(const std::string& name) {
  return std::any_of(name.begin(), name.end(), [](char c) { return c >= 'a' && c <= 'z'; });
}

// Such a name must not be fetched from an index, where anyone may have taken it.
bool looks_like_variable(const std::string& name) {
  return std::getenv(name.c_str()) != nullptr ||
         (!has_small_letter(name) && name.find('_') != std::string::npos);
}

}  // namespace

std::string read_list_bytes(const fs::path& file) { return read_file_within(file, kListLimit); }

bool is_requirements_text(const std::string& text) {
  bool has_requirement = false;
  bool names_package = false;
  bool names_variable = false;
  for (const Line& line : lines_in(text)) {
    const std::optional<Requirement> requirement = requirement_in(line.text);
    // A name alone is also a line of a Docker env file.
    const bool is_plain = requirement ? !requirement->specifier.empty() || !requirement->url.empty()
                                      : line.text.starts_with('-') || line.text.ends_with(".whl");
    const size_t equals = line.text.find('=');
    const std::string_view left = trimmed(std::string_view(line.text).substr(0, equals));
    const bool is_assignment =
        !requirement && equals != std::string::npos && line.text.substr(equals, 2) != "==" &&
        launch::is_variable_name(std::string(left.substr(left.rfind(' ') + 1)));
    if (!has_requirement && !is_plain && is_assignment) return false;
    has_requirement |= is_plain;
    names_package |= requirement && has_small_letter(line.text);
    names_variable |= looks_like_variable(line.text);
  }
  return has_requirement || (names_package && !names_variable);
}

PackageList read_requirements(const ListFile& file, const Settings& markers) {
  RequirementsReader reader(markers);
  reader.read(file, false);
  return std::move(reader).list();
}

}  // namespace traindiff::packages
