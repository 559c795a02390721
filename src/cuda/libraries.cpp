#include "cuda/libraries.hpp"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <vector>

namespace traindiff::cuda {
namespace {

// cublasGetProperty and cudnnGetProperty; 0, 1 and 2 are libraryPropertyType's major to patch.
std::string version_by_parts(void* function) {
  std::string version;
  for (int part = 0; part < 3; ++part) {
    int number = 0;
    if (reinterpret_cast<int (*)(int, int*)>(function)(part, &number) != 0) return "";
    version += (part > 0 ? "." : "") + std::to_string(number);
  }
  return version;
}

// ncclGetVersion, as it has counted since 2.9.
std::string nccl_version(void* function) {
  int code = 0;
  if (reinterpret_cast<int (*)(int*)>(function)(&code) != 0) return "";
  return std::to_string(code / 10000) + "." + std::to_string(code / 100 % 100) + "." +
         std::to_string(code % 100);
}

struct Library {
  const char* name;
  const char* file;
  const char* symbol;
  std::string (*version)(void* function);
};

// libcudnn.so itself only forwards to these parts, and aborts if it cannot load them.
constexpr auto kLibraries = std::to_array<Library>({
    {"cuBLAS", "/libcublas.so", "cublasGetProperty", version_by_parts},
    {"cuDNN", "/libcudnn_graph.so", "cudnnGetProperty", version_by_parts},
    {"cuDNN", "/libcudnn_ops_infer.so", "cudnnGetProperty", version_by_parts},
    {"NCCL", "/libnccl.so", "ncclGetVersion", nccl_version},
});

std::vector<std::string> loaded_files() {
  std::vector<std::string> files;
  const auto add = [](dl_phdr_info* file, size_t /*size*/, void* found) {
    static_cast<std::vector<std::string>*>(found)->emplace_back(file->dlpi_name);
    return 0;
  };
  ::dl_iterate_phdr(add, &files);
  return files;
}

}  // namespace

std::map<std::string, std::string> loaded_library_versions() {
  std::map<std::string, std::string> versions;
  for (const std::string& file : loaded_files()) {
    for (const Library& library : kLibraries) {
      if (file.find(library.file) == std::string::npos) continue;
      void* handle = ::dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
      if (handle == nullptr) continue;
      void* function = ::dlsym(handle, library.symbol);
      const std::string version = function != nullptr ? library.version(function) : "";
      ::dlclose(handle);
      if (version.empty()) continue;
      // Two frameworks can each bring their own.
      std::string& listed = versions[library.name];
      listed += (listed.empty() ? "" : " and ") + version;
    }
  }
  return versions;
}

}  // namespace traindiff::cuda
