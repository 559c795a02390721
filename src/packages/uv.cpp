#include "packages/uv.hpp"

#include <fmt/core.h>

#include <sstream>

#include "base/terminal.hpp"
#include "base/text.hpp"
#include "launch/settings/secrets.hpp"
#include "launch/settings/setup.hpp"
#include "workspace/workspace.hpp"

namespace traindiff::packages {
namespace {

using Words = std::vector<std::string>;

void append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

std::string lines_for(const std::vector<Requirement>& requirements) {
  std::string text;
  for (const Requirement& each : requirements) {
    if (each.url.empty()) text += each.text() + "\n";
  }
  return text;
}

// Addresses can hold passwords, so they go into variables, which other users cannot read.
Settings variables_for(const Sources& sources) {
  Settings own = launch::current_environment();
  Settings variables;
  const auto add_to = [&](const char* name, const Words& values, const char* separator) {
    if (!values.empty())
      variables[name] =
          (own[name].empty() ? "" : own[name] + separator) + joined(values, separator);
  };
  if (!sources.index.empty()) variables["UV_DEFAULT_INDEX"] = sources.index;
  add_to("UV_EXTRA_INDEX_URL", sources.extra_indexes, " ");
  add_to("UV_FIND_LINKS", sources.wheel_folders, ",");
  add_to("UV_INSECURE_HOST", sources.trusted_hosts, " ");
  // pip takes the best release of all its indexes, and uv keeps to the first that has the name.
  if (!sources.extra_indexes.empty() && !own.contains("UV_INDEX_STRATEGY"))
    variables["UV_INDEX_STRATEGY"] = "unsafe-best-match";
  if (!sources.certificates.empty() && !own.contains("SSL_CERT_FILE"))
    variables["SSL_CERT_FILE"] = sources.certificates;
  return variables;
}

}  // namespace

std::string shown(const Requirement& pin) {
  return launch::without_secrets(pin.text(), launch::current_environment(), TextKind::kCommand);
}

fs::path Uv::cache() { return workspace::cache_folder() / "packages"; }

void Uv::add_settings_of(const Python& python) {
  pythons_.push_back(python.executable);
  Sources of_pip = sources_of_pip(python.pip_options);
  const Settings variables = launch::current_environment();
  if (variables.contains("UV_DEFAULT_INDEX") || variables.contains("UV_INDEX_URL") ||
      !sources_.index.empty())
    of_pip.index.clear();
  sources_.add(of_pip);
}

void Uv::add_sources(const PackageList& list) {
  sources_.add(list.sources);
  for (const auto& [name, sources] : list.sources_by_package) by_package_[name].add(sources);
}

const fs::path& Uv::program() {
  if (!program_.empty()) return program_;
  const fs::path ours = cache() / "installer";
  Words folders = split(launch::current_environment()["PATH"], ':');
  for (const fs::path& python : pythons_) folders.push_back(python.parent_path());
  folders.push_back(ours / "bin");
  std::erase(folders, "");
  if (const auto found = on_path("uv", joined(folders, ":"))) return program_ = *found;
  announce({"the installer uv"});
  ToolResult result;
  for (const fs::path& python : pythons_) {
    result = run_tool({python, "-B", "-m", "pip", "install", "--quiet", "--no-cache-dir",
                       "--only-binary=:all:", "--upgrade", "--target", ours, "uv"},
                      launch::current_environment(), while_waiting_);
    if (result.succeeded) return program_ = ours / "bin" / "uv";
  }
  throw Unavailable("uv is not on PATH, and pip could not fetch it; install uv. " +
                    result.complaint());
}

ToolResult Uv::run(Words words, const Settings& variables) {
  Settings environment = variables;
  environment.merge(launch::current_environment());
  // These are meant for the user's own environment, and would put other releases in place of ours.
  for (const char* name :
       {"UV_CONSTRAINT", "UV_OVERRIDE", "UV_REQUIRE_HASHES", "UV_PYTHON", "UV_SYSTEM_PYTHON",
        "UV_NO_CACHE", "UV_LINK_MODE", "UV_RESOLUTION", "PYTHONPATH"})
    environment.erase(name);
  environment["PYTHONDONTWRITEBYTECODE"] = "1";
  words.insert(words.begin(), {program(), "--color=never", "--no-python-downloads", "--cache-dir",
                               cache() / "uv"});
  ProgressBar bar;
  return run_tool(words, environment, [&] {
    while_waiting_();
    bar.show("waiting for uv", std::nullopt);
  });
}

ToolResult Uv::run_pip(Words words, const Python& python, const std::string& package) {
  Sources sources = sources_;
  if (has_own_sources(package)) sources.add(by_package_.at(package));
  words.insert(words.begin(), "pip");
  append(words, {"--quiet", "--python", python.base});
  if (sources.has_no_index) words.emplace_back("--no-index");
  return run(std::move(words), variables_for(sources));
}

void Uv::announce(const Words& names) {
  tell(fmt::format("downloading {} into {}", joined(names, ", "), cache().string()));
}

fs::path Uv::install(const std::vector<Requirement>& pins, const Python& python, bool may_build) {
  const fs::path prefix = scratch_ / fmt::format("install-{}", ++installs_);
  Words words = {"install", "--no-deps", "--prefix", prefix};
  if (!may_build) words.emplace_back("--only-binary=:all:");
  Words names;
  for (const Requirement& pin : pins) {
    words.push_back(pin.text());
    names.push_back(shown(pin));
  }
  Words from_cache = words;
  from_cache.emplace_back("--offline");
  if (!run_pip(from_cache, python, pins.front().name).succeeded) {
    announce(names);
    const ToolResult result = run_pip(words, python, pins.front().name);
    if (!result.succeeded) throw Unavailable(result.complaint());
    append(downloaded_, names);
  }
  std::error_code ignored;
  for (const auto& entry : fs::recursive_directory_iterator(prefix, ignored)) {
    if (entry.path().extension() == ".dist-info" &&
        entry.path().parent_path().parent_path().parent_path().parent_path() == prefix)
      return entry.path().parent_path();
  }
  throw Unavailable("uv installed nothing");
}

std::vector<Requirement> Uv::compile(const PackageList& list, const Selection& preferred,
                                     Words options) {
  const fs::path wanted = scratch_ / "wanted.txt";
  const fs::path limits = scratch_ / "limits.txt";
  const fs::path chosen = scratch_ / "chosen.txt";
  std::string earlier;  // uv keeps the versions that it finds in its output
  for (const auto& [name, package] : preferred.packages) {
    if (Requirement::parse(name + "==" + package->version))
      earlier += name + "==" + package->version + "\n";
  }
  write_file_atomically(wanted, lines_for(list.requirements));
  write_file_atomically(limits, lines_for(list.constraints));
  write_file_atomically(chosen, earlier);
  options.insert(options.begin(), {"compile", wanted, "--constraint", limits, "--output-file",
                                   chosen, "--resolution=highest", "--no-header", "--no-annotate"});
  const ToolResult result =
      run_pip(std::move(options), *preferred.python,
              list.requirements.empty() ? "" : list.requirements.front().name);
  if (!result.succeeded) throw Unavailable(result.complaint());
  return read_requirements({chosen, read_file(chosen)}, preferred.python->markers).requirements;
}

std::vector<Requirement> Uv::resolve(const PackageList& list, const Selection& preferred) {
  return compile(list, preferred, {});
}

std::string Uv::latest(const Requirement& need, const Python& python, bool with_prereleases,
                       bool is_offline) {
  Words options = {"--no-deps", "--universal", "--fork-strategy=fewest",
                   with_prereleases ? "--prerelease=allow" : "--prerelease=if-necessary"};
  if (is_offline) options.emplace_back("--offline");
  const std::vector<Requirement> pins =
      compile({.requirements = {need}}, {.python = &python}, options);
  if (pins.empty() || pins.front().pinned_version().empty())
    throw Unavailable("uv listed no release");
  return pins.front().pinned_version();
}

std::optional<fs::path> Uv::find_python(const std::string& version) {
  const ToolResult result = run({"python", "find", "--system", "--no-project", version});
  if (!result.succeeded) return std::nullopt;
  const std::string_view lines = trimmed(result.output);
  return lines.substr(lines.rfind('\n') + 1);
}

}  // namespace traindiff::packages
