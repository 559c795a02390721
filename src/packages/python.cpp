#include "packages/python.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/installation.hpp"
#include "base/text.hpp"
#include "launch/settings/setup.hpp"
#include "packages/tool.hpp"

namespace traindiff::packages {
namespace {

bool is_environment(const fs::path& folder) {
  std::error_code ignored;
  return fs::exists(folder / "pyvenv.cfg", ignored) || fs::exists(folder / "conda-meta", ignored);
}

// Links are not followed, since an environment's interpreter is one.
fs::path whole_path(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

}  // namespace

std::optional<fs::path> on_path(const std::string& program, const std::string& path) {
  for (const std::string& folder : split(path, ':')) {
    const fs::path file = whole_path(fs::path(folder.empty() ? "." : folder) / program);
    if (::access(file.c_str(), X_OK) == 0) return file;
  }
  return std::nullopt;
}

Python Python::at(const fs::path& executable) {
  if (std::error_code ignored; !fs::exists(executable, ignored)) {
    throw Error(
        fmt::format("{} is missing, or links to a Python that is gone; recreate that environment, "
                    "or give a list of its packages",
                    executable.string()));
  }
  Settings environment = launch::current_environment();
  environment.erase("PYTHONPATH");
  const ToolResult result = run_tool(
      {executable, "-B", runtime_file("agent/traindiff/doctor/interpreter.py")}, environment);
  const size_t start = result.output.rfind("\n{");
  const std::string rest = result.output.substr(start == std::string::npos ? 0 : start + 1);
  const auto facts = nlohmann::json::parse(rest.substr(0, rest.find('\n')), nullptr, false);
  if (!result.succeeded || !facts.is_object()) {
    throw Error(fmt::format("{} does not run as a Python of 3.9 or later: {}", executable.string(),
                            result.complaint()));
  }
  const auto folders = facts.at("folders").get<std::vector<std::string>>();
  return {.executable = executable,
          .base = facts.at("base").get<std::string>(),
          .prefix = facts.at("prefix").get<std::string>(),
          .cache_tag = facts.at("cache_tag").get<std::string>(),
          .folders = {folders.begin(), folders.end()},
          .markers = facts.at("markers").get<Settings>(),
          .pip_options = facts.at("pip").get<Settings>()};
}

bool is_named_python(const fs::path& program) {
  constexpr std::string_view kName = "python";
  const std::string name = program.filename();
  return name.starts_with(kName) &&
         name.find_first_not_of("0123456789.t", kName.size()) == std::string::npos;
}

std::optional<fs::path> python_of_environment(const fs::path& path) {
  const fs::path whole = whole_path(path);
  if (is_environment(whole)) return whole / "bin" / "python";
  if (whole.parent_path().filename() == "bin" && is_environment(whole.parent_path().parent_path()))
    return is_named_python(whole) ? whole : whole.parent_path() / "python";
  return std::nullopt;
}

std::optional<fs::path> python_for(const std::string& program, const std::string& path) {
  if (program.find('/') != std::string::npos) {
    if (is_named_python(program)) return whole_path(program);
    if (auto python = python_of_environment(program)) return python;
  }
  if (program == "uv" && is_environment(".venv")) return python_of_environment(".venv");
  if (is_named_python(program)) return on_path(program, path);
  const std::optional<fs::path> python = on_path("python", path);
  return python ? python : on_path("python3", path);
}

}  // namespace traindiff::packages
