// TRAINDIFF_FUZZ_TARGET=NAME traindiff_fuzz [libFuzzer's options] FOLDER
// Without the variable, it prints the names. The target's seeds are added to FOLDER.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "base/error.hpp"
#include "targets.hpp"

namespace {

const traindiff::fuzz::Target* chosen = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  using namespace traindiff;
  const char* name = std::getenv("TRAINDIFF_FUZZ_TARGET");
  for (const fuzz::Target& target : fuzz::targets()) {
    if (name == nullptr) std::puts(target.name.c_str());
    if (name != nullptr && target.name == name) chosen = &target;
  }
  if (chosen == nullptr) {
    if (name != nullptr) std::fprintf(stderr, "there is no fuzz target '%s'\n", name);
    std::exit(name == nullptr ? 0 : 2);
  }
  if (const fs::path corpus = (*argv)[*argc - 1]; fs::is_directory(corpus)) {
    size_t number = 0;
    for (const std::string& seed : chosen->seeds()) {
      write_file_atomically(corpus / ("seed-" + std::to_string(number++)), seed);
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    chosen->parse({reinterpret_cast<const char*>(data), size});
  } catch (const traindiff::Error&) {
    // A refusal is the right answer to bad input; anything else that is thrown is a finding.
  }
  return 0;
}
