#include "baselines/baseline_file.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "base/text.hpp"
#include "baselines/file_format.hpp"
#include "launch/provenance/machine.hpp"
#include "tensor/file.hpp"

namespace traindiff::baselines {
namespace {

constexpr uint64_t kEnoughToRecognise = 64U << 10U;
constexpr const char* kExtension = ".baseline";

// What is known of the hardware before a run.
Settings hardware_among(Settings machine) {
  std::erase_if(machine, [](const auto& fact) {
    return !causes::is_hardware(fact.first) || fact.first == "gpu in use";
  });
  return machine;
}

// "x86-64-amd-epyc-7763-4-cores-3f9a1c". The digest stands for all that the words leave out.
std::string name_for(Settings hardware) {
  constexpr size_t kLongest = 80;
  std::string facts;
  for (const auto& [name, value] : hardware) facts += name + "=" + value + "\n";
  const std::string words =
      lower_case(fmt::format("{} {} {} cores {} ", hardware["architecture"], hardware["cpu"],
                             hardware["cores"], hardware["gpu"]));
  std::string name;
  for (const char c :
       replaced(words, {{"(r)", ""}, {"(tm)", ""}, {"processor", ""}}).substr(0, kLongest) + ' ') {
    const bool is_kept = std::isalnum(static_cast<unsigned char>(c)) != 0;
    if (is_kept || (!name.empty() && !name.ends_with('-'))) name += is_kept ? c : '-';
  }
  return name + digest_of_text(facts).hex().substr(0, 6);
}

}  // namespace

fs::path baseline_for_this_machine(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored) && path.has_filename()) return path;
  const Settings hardware = hardware_among(launch::describe_machine());
  fs::path usual = path / (name_for(hardware) + kExtension);
  if (fs::exists(usual, ignored)) return usual;
  // People rename them, and move older ones in.
  std::vector<std::string> fitting;
  for (const auto& entry : fs::directory_iterator(path, ignored)) {
    if (entry.path().extension() == kExtension && is_baseline(entry.path()) &&
        hardware_among(load_baseline(entry.path()).conditions.machine) == hardware)
      fitting.push_back(entry.path());
  }
  if (fitting.size() > 1) {
    std::sort(fitting.begin(), fitting.end());
    throw Error(fmt::format(
        "{} were all made on this kind of machine; keep only one in {}, or name the file to use",
        listed(fitting), path.string()));
  }
  return fitting.empty() ? usual : fs::path(fitting.front());
}

bool is_baseline(const fs::path& file) {
  std::error_code ignored;
  return fs::is_regular_file(file, ignored) &&
         starts_as_baseline(read_start(*open_source(file), kEnoughToRecognise), file);
}

Baseline load_baseline(const fs::path& file) {
  // A checkpoint that is named by mistake may be larger than memory.
  const SourcePtr source = open_source(file);
  return parse_baseline(
      read_start(*source, is_baseline(file) ? source->size() : kEnoughToRecognise), file);
}

void check_destination(const fs::path& file) {
  std::error_code ignored;
  const bool is_empty = fs::is_regular_file(file, ignored) && fs::is_empty(file, ignored);
  if (fs::exists(file, ignored) && !is_empty && !is_baseline(file)) {
    throw Error(fmt::format(
        "--update would overwrite {}, which is not a baseline; name another file", file.string()));
  }
  fs::path folder = fs::absolute(file).parent_path();
  while (!fs::exists(folder, ignored) && folder.has_relative_path()) folder = folder.parent_path();
  if (::access((folder / ".").c_str(), W_OK) != 0) throw_system_error("write " + file.string());
}

}  // namespace traindiff::baselines
