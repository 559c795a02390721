// Tells the launcher which files this process has loaded, in the records that
// src/launch/provenance/loaded_files.hpp describes.
#include <link.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "recording/layout.hpp"
#include "recording/plan.hpp"

namespace traindiff::recorder {
namespace {

// Read before the program can clear its environment, and never destroyed.
const std::string* const pattern = [] {
  const char* recording = std::getenv(kRecordingVariable);
  return new std::string(recording != nullptr ? layout::live(recording) / "loaded-XXXXXX" : "");
}();

int add_library(dl_phdr_info* library, size_t /*size*/, void* records) {
  std::error_code error;
  const fs::path path = *library->dlpi_name == '\0' ? fs::read_symlink("/proc/self/exe", error)
                                                    : fs::absolute(library->dlpi_name, error);
  if (!error) *static_cast<std::string*>(records) += "B" + path.string() + '\0';
  return 0;
}

void write_list(std::string_view modules) noexcept {
  if (pattern->empty()) return;
  try {
    std::string records(modules);
    ::dl_iterate_phdr(add_library, &records);
    std::string path = *pattern;
    if (const FileDescriptor file(::mkstemp(path.data())); file) write_all(file, records, path);
  } catch (const std::exception&) {
    return;  // The list is only evidence.
  }
}

// A native program has no agent to ask for it.
__attribute__((destructor)) void write_list_at_exit() { write_list({}); }

}  // namespace
}  // namespace traindiff::recorder

extern "C" void traindiff_agent_loaded(const char* records, size_t size) {
  traindiff::recorder::write_list({records, size});
}
