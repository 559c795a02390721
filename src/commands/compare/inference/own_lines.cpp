#include "commands/compare/inference/own_lines.hpp"

#include <algorithm>
#include <fstream>

#include "causes/locators/place.hpp"

namespace traindiff::commands::parity::inference {
namespace {

// Those that any stack of the run passes through, and that its command names.
std::set<std::string> files_of(const PassLog& log) {
  std::set<std::string> files;
  const auto add = [&](const Lines& stack) {
    for (const std::string& line : stack) files.insert(Site::of(line).file);
  };
  for (const Pass& pass : log.passes()) {
    add(pass.stack);
    for (const Node& node : pass.nodes) add(node.stack);
    for (const auto& [name, layer] : pass.layers) add(layer.stack);
  }
  for (const std::string& word : split(log.recording().manifest().command.back(), ' ')) {
    if (word.ends_with(".py")) files.insert(word);
  }
  return files;
}

std::vector<std::pair<std::string, std::string>> code_of(const PassLog& log) {
  std::vector<std::pair<std::string, std::string>> lines;
  for (const std::string& file : files_of(log)) {
    std::ifstream source(fs::path(log.recording().manifest().directory) / file);
    int64_t number = 0;
    for (std::string text; std::getline(source, text);) {
      const std::string code(trimmed(text.substr(0, text.find("  #"))));
      const Site site{file, ++number};
      if (!code.empty()) lines.emplace_back(site.text(), code);
    }
  }
  return lines;
}

bool does_something(const std::string& code) {
  constexpr auto kIdle = std::to_array<std::string_view>(
      {"#", "\"\"\"", "import ", "from ", "def ", "class ", "@", "print("});
  return std::none_of(kIdle.begin(), kIdle.end(),
                      [&](std::string_view start) { return code.starts_with(start); });
}

}  // namespace

OwnLines::OwnLines(const PassLog& a, const PassLog& b)
    : files_of_a_(files_of(a)), lines_(code_of(b)) {
  std::set<std::string> shared;
  for (const auto& [line, code] : code_of(a)) shared.insert(code);
  std::erase_if(lines_, [&](const auto& line) { return shared.contains(line.second); });
}

bool OwnLines::is_in_own_file(const std::string& line) const {
  return !line.empty() && !files_of_a_.contains(Site::of(line).file);
}

std::string OwnLines::among(std::span<const std::string> stack) const {
  const auto found = std::find_first_of(
      stack.begin(), stack.end(), lines_.begin(), lines_.end(),
      [](const std::string& line, const auto& own) { return line == own.first; });
  return found == stack.end() ? "" : *found;
}

std::string OwnLines::first(const std::function<bool(const std::string&)>& suits) const {
  const auto found = std::find_if(lines_.begin(), lines_.end(), [&](const auto& line) {
    return does_something(line.second) && suits(line.second);
  });
  return found == lines_.end() ? "" : found->first;
}

std::string OwnLines::with_word(const std::string& word) const {
  if (word.empty()) return "";
  return first([&](const std::string& code) {
    const auto is_letter = [&](size_t at) {
      return at < code.size() &&
             (std::isalnum(static_cast<unsigned char>(code[at])) != 0 || code[at] == '_');
    };
    for (size_t at = code.find(word); at != std::string::npos; at = code.find(word, at + 1)) {
      if (!is_letter(at - 1) && !is_letter(at + word.size())) return true;
    }
    return false;
  });
}

std::string OwnLines::after(const std::string& line) const {
  const Site start = Site::of(line);
  const auto found = std::find_if(lines_.begin(), lines_.end(), [&](const auto& own) {
    const Site site = Site::of(own.first);
    return site.file == start.file && site.line > start.line && does_something(own.second);
  });
  return found == lines_.end() ? "" : found->first;
}

}  // namespace traindiff::commands::parity::inference
