#include "preload/askers.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "preload/file_status.hpp"

namespace traindiff::preload {
namespace {

using Role = Asker::Role;

std::array<Asker, kMostAskers> askers;
std::atomic<size_t> used;

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::any_of(parts.begin(), parts.end(),
                     [&](std::string_view part) { return text.find(part) != text.npos; });
}

// Calls `visit` with the loaded object that holds the address.
template <typename Visit>
void with_object_at(uintptr_t address, Visit visit) {
  auto look = [&](const dl_phdr_info& object) {
    for (int i = 0; i < object.dlpi_phnum; ++i) {
      const auto& part = object.dlpi_phdr[i];
      if (part.p_type != PT_LOAD || address - (object.dlpi_addr + part.p_vaddr) >= part.p_memsz)
        continue;
      visit(object, part);
      return 1;
    }
    return 0;
  };
  ::dl_iterate_phdr([](dl_phdr_info* object, size_t,
                       void* it) { return (*static_cast<decltype(look)*>(it))(*object); },
                    &look);
}

Role role_of(const Asker& asker, std::string_view path, bool is_program) {
  const std::string_view file = last_name(path);
  const auto python = reinterpret_cast<uintptr_t>(::dlsym(RTLD_DEFAULT, "Py_IsInitialized"));
  const auto own = reinterpret_cast<uintptr_t>(&asker_behind);
  if (file.starts_with("libtraindiff") || (asker.begin <= own && own < asker.end))
    return Role::kTraindiff;
  if ((asker.begin <= python && python < asker.end) || has_any(path, {"/lib-dynload/"}))
    return Role::kPython;
  if (has_any(file, {"libc.so", "libstdc++", "libc++", "libgcc_s", "ld-linux"}))
    return Role::kRuntime;
  if (asker.is_named({"ssl", "tls", "crypt", "sodium", "nacl", "nss3", "freebl", "ssh", "gpg",
                      "krb", "nettle", "argon", "keygen", "pwgen", "passwd", "mktemp", "curl"}))
    return Role::kMakesKeys;
  return is_program ? Role::kProgram : Role::kLibrary;
}

Asker* asker_at(uintptr_t address) {
  for (size_t i = 0; i < std::min(used.load(), kMostAskers); ++i) {
    Asker& known = askers[i];
    if (known.is_ready && known.begin <= address && address < known.end) return &known;
  }
  Asker* found = nullptr;
  const char* path = nullptr;
  with_object_at(address, [&](const dl_phdr_info& object, const auto& part) {
    const size_t index = used++;
    if (index >= kMostAskers) return;
    found = &askers[index];
    found->index = index;
    found->begin = object.dlpi_addr + part.p_vaddr;
    found->end = found->begin + part.p_memsz;
    path = object.dlpi_name;
  });
  if (found == nullptr) return nullptr;
  const bool is_program = *path == '\0';
  const std::string_view whole = is_program ? program_invocation_name : path;
  const size_t packages = whole.rfind("-packages/");
  const char* name = packages == whole.npos ? last_name(whole).data()
                                            : whole.data() + packages + std::strlen("-packages/");
  std::snprintf(found->name.data(), found->name.size(), "%s", name);
  found->role = role_of(*found, whole, is_program);
  found->is_ready = true;
  return found;
}

}  // namespace

bool Asker::is_named(std::initializer_list<std::string_view> parts) const {
  return has_any(name.data(), parts);
}

// Every implementation derives its keys with these labels (RFC 8446, 7.1; RFC 5246, 8.1).
bool Asker::holds_tls() {
  if (speaks_tls != 0) return speaks_tls > 0;
  bool is_found = false;
  with_object_at(begin, [&](const dl_phdr_info& object, const auto&) {
    for (int i = 0; i < object.dlpi_phnum; ++i) {
      const auto& part = object.dlpi_phdr[i];
      if (part.p_type != PT_LOAD || (part.p_flags & (PF_R | PF_W)) != PF_R) continue;
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const auto* bytes = reinterpret_cast<const char*>(object.dlpi_addr + part.p_vaddr);
      for (const std::string_view label : {"c hs traffic", "master secret"})
        is_found = is_found || ::memmem(bytes, part.p_filesz, label.data(), label.size());
    }
  });
  speaks_tls = static_cast<int8_t>(is_found ? 1 : -1);
  return is_found;
}

Asker* asker_behind(const void* caller) {
  Asker* asker = asker_at(reinterpret_cast<uintptr_t>(caller));
  if (asker == nullptr || asker->role != Role::kRuntime) return asker;
  std::array<void*, 24> stack{};
  const auto* end = stack.cbegin() + ::backtrace(stack.data(), stack.size());
  for (const auto* frame = std::find(stack.cbegin(), end, caller); frame != end; ++frame) {
    asker = asker_at(reinterpret_cast<uintptr_t>(*frame));
    if (asker == nullptr || asker->role != Role::kRuntime) return asker;
  }
  return nullptr;
}

}  // namespace traindiff::preload
