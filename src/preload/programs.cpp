#include "preload/programs.hpp"

#include <elf.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include <algorithm>
#include "preload/file_status.hpp"

namespace traindiff::preload {
namespace {

bool is_go_note(int descriptor, const Elf64_Phdr& segment) {
  std::array<char, sizeof(Elf64_Nhdr) + 4> note{};
  return segment.p_type == PT_NOTE &&
         ::pread(descriptor, note.data(), note.size(), static_cast<off_t>(segment.p_offset)) > 0 &&
         std::memcmp(&note[sizeof(Elf64_Nhdr)], "Go\0", 4) == 0;
}

// Compilers leave their names in a section of text that is not loaded, and that strip spares.
bool names_rust(int descriptor, const Elf64_Ehdr& header) {
  std::array<Elf64_Shdr, 64> sections{};
  const size_t bytes = std::min<size_t>(header.e_shnum, sections.size()) * sizeof(Elf64_Shdr);
  if (::pread(descriptor, sections.data(), bytes, static_cast<off_t>(header.e_shoff)) <= 0)
    return false;
  for (const Elf64_Shdr& section : sections) {
    std::array<char, 1024> text{};
    if (section.sh_flags == (SHF_MERGE | SHF_STRINGS) && section.sh_size <= text.size() &&
        ::pread(descriptor, text.data(), section.sh_size, static_cast<off_t>(section.sh_offset)) >
            0 &&
        std::string_view(text.data(), text.size()).find("rustc version") != std::string_view::npos)
      return true;
  }
  return false;
}

Reach reach_of_binary(int descriptor) {
  Elf64_Ehdr header{};
  if (::pread(descriptor, &header, sizeof header, 0) != sizeof header ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return Reach::kLibrary;
  if (header.e_ident[EI_CLASS] != ELFCLASS64) return Reach::kNothing;
  bool has_loader = false;
  for (size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    const auto offset = static_cast<off_t>(header.e_phoff + i * header.e_phentsize);
    if (::pread(descriptor, &segment, sizeof segment, offset) != sizeof segment) break;
    if (is_go_note(descriptor, segment)) return Reach::kTracer;
    has_loader |= segment.p_type == PT_INTERP;
  }
  return has_loader && !names_rust(descriptor, header) ? Reach::kLibrary : Reach::kTracer;
}

Reach reach_of_file(const char* program, bool may_be_script) {
  // The loader is linked statically itself, and does load this library.
  if (last_name(program).starts_with("ld-linux")) return Reach::kLibrary;
  const FileStatus status = status_of({.path = program, .follow = true});
  if (!status.is_file() || ::access(program, X_OK) != 0) return Reach::kLibrary;
  if ((status.mode & S_ISUID) != 0 && status.owner != ::geteuid()) return Reach::kNothing;
  const int descriptor = ::open(program, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return Reach::kLibrary;
  std::array<char, 256> line{};
  const bool is_script = ::read(descriptor, line.data(), line.size() - 1) > 2 &&
                         std::memcmp(line.data(), "#!", 2) == 0;
  const Reach result = is_script ? Reach::kLibrary : reach_of_binary(descriptor);
  ::close(descriptor);
  if (!is_script || !may_be_script) return result;
  char* interpreter = &line[2 + std::strspn(&line[2], " \t")];
  interpreter[std::strcspn(interpreter, " \t\r\n")] = '\0';
  return reach_of_file(interpreter, /*may_be_script=*/false);
}

}  // namespace

bool find_program(const char* name, const char* folders, PathBuffer& found) {
  if (std::strchr(name, '/') != nullptr)
    return std::snprintf(found.data(), found.size(), "%s", name) > 0;
  for (const char* folder = folders != nullptr ? folders : "/bin:/usr/bin";; ++folder) {
    const int size = static_cast<int>(std::strcspn(folder, ":"));
    std::snprintf(found.data(), found.size(), "%.*s%s%s", size, folder, size > 0 ? "/" : "", name);
    if (::access(found.data(), X_OK) == 0 && !status_of(found.data()).is_folder()) return true;
    folder += size;
    if (*folder == '\0') return false;
  }
}

bool is_built_by_rust(const char* binary) {
  const int descriptor = ::open(binary, O_RDONLY | O_CLOEXEC);
  Elf64_Ehdr header{};
  const bool is_rust =
      ::pread(descriptor, &header, sizeof header, 0) > 0 && names_rust(descriptor, header);
  if (descriptor >= 0) ::close(descriptor);
  return is_rust;
}

Reach reach_of(const char* program) { return reach_of_file(program, /*may_be_script=*/true); }

}  // namespace traindiff::preload
