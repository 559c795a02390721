#include <fcntl.h>
#include <traindiff/marks.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/spawn.hpp"
#include "recorder/library_folder.hpp"
#include "recorder/mark_store.hpp"
#include "recorder/process_state.hpp"

using namespace traindiff;
using namespace traindiff::recorder;

namespace {

// Call it under the recorder's lock. Like the recorder's state, it is never destroyed.
MarkStore& store() {
  static MarkStore* marks = nullptr;
  if (marks == nullptr || !marks->is_ours()) {
    marks = new MarkStore();
    std::atexit([] { marks->remove(); });
  }
  return *marks;
}

std::string checked_label(const char* label) {
  if (label == nullptr || *label == '\0') throw Error("a marked training needs a label");
  return label;
}

std::string program_path() {
  const fs::path program = library_folder().parent_path().parent_path() / "bin" / "traindiff";
  std::error_code ignored;
  return fs::exists(program, ignored) ? program : "traindiff";
}

// The rules for a verdict live in the program, with the libraries that it needs and this must not.
void run_diff(const fs::path& a, const fs::path& b, const fs::path& json, const fs::path& text) {
  const FileDescriptor output = open_file(text, O_WRONLY | O_CREAT);
  wait_for_exit(spawn({program_path(), "diff", "--json", json, a, b},
                      {{output.get(), STDOUT_FILENO}, {output.get(), STDERR_FILENO}},
                      "the traindiff program, which has to be on PATH"));
  if (!fs::exists(json)) throw Error("traindiff diff gave no report: " + read_file(text));
}

double number_in(const nlohmann::json& value) {
  if (value.is_number()) return value.get<double>();
  return value == "inf" ? HUGE_VAL : std::nan("");
}

int read_result(const fs::path& json_path, const fs::path& text_path,
                traindiff_comparison* result) {
  thread_local std::string text, json, first_name, first_kind;
  text = read_file(text_path);
  json = read_file(json_path);
  const nlohmann::json report = nlohmann::json::parse(json);
  const nlohmann::json& first = report.at("first_divergence");
  const auto field = [](const nlohmann::json& object, const char* name, auto otherwise) {
    const bool is_there = object.contains(name) && !object.at(name).is_null();
    return is_there ? object.at(name).get<decltype(otherwise)>() : otherwise;
  };
  first_name = field(first, "name", std::string());
  first_kind = field(first, "kind", std::string());
  if (result != nullptr) {
    *result = {.struct_size = result->struct_size,
               .steps = field(report, "steps", int64_t{0}),
               .first_step = field(first, "step", int64_t{-1}),
               .first_name = first_name.c_str(),
               .first_kind = first_kind.c_str(),
               .max_abs = number_in(report.at("max_abs")),
               .text = text.c_str(),
               .json = json.c_str()};
  }
  if (report.at("verdict") == "identical") return TRAINDIFF_IDENTICAL;
  return report.at("verdict") == "different" ? TRAINDIFF_DIFFERENT : TRAINDIFF_INCONCLUSIVE;
}

}  // namespace

int traindiff_mark_begin(const char* label) {
  return reporting_errors([&] {
    begin_marked_state([&] { return store().begin(checked_label(label)); });
    return TRAINDIFF_OK;
  });
}

int traindiff_mark_end() {
  return reporting_errors([] {
    if (is_marked()) traindiff_finish();
    end_marked_state(
        [](const Session& session, const fs::path& recording) { store().end(session, recording); });
    return TRAINDIFF_OK;
  });
}

int traindiff_compare_marks(const char* a, const char* b, traindiff_comparison* result) {
  return reporting_errors([&] {
    if (result != nullptr && result->struct_size < sizeof(traindiff_comparison))
      throw Error("set the result's struct_size to sizeof(traindiff_comparison)");
    std::array<fs::path, 4> paths;
    under_recorder_lock([&] {
      paths = {store().folder_of(checked_label(a)), store().folder_of(checked_label(b)),
               store().new_scratch_path(), store().new_scratch_path()};
    });
    run_diff(paths[0], paths[1], paths[2], paths[3]);
    return read_result(paths[2], paths[3], result);
  });
}
