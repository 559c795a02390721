// The calls that start a program. It gets this library and the Python agent, even if its
// environment was made anew. Nothing here allocates, since a child of vfork must not.
#include <alloca.h>
#include <unistd.h>

#include <cstdarg>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "preload/hook.hpp"
#include "preload/process.hpp"
#include "preload/programs.hpp"

using namespace traindiff::preload;

namespace {

using Words = char* const*;

const char* own_path = "";

[[gnu::constructor]] void find_own_path() {
  if (Dl_info info{}; ::dladdr(&own_path, &info) != 0) own_path = info.dli_fname;
}

size_t count_of(const char* const* words) {
  size_t count = 0;
  while (words != nullptr && words[count] != nullptr) ++count;
  return count;
}

bool assigns(std::string_view entry, std::string_view name) {
  return entry.size() > name.size() && entry[name.size()] == '=' && entry.starts_with(name);
}

// Null if it is not set.
const char* value_in(Words environment, std::string_view name) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (assigns(*environment, name)) return *environment + name.size() + 1;
  }
  return nullptr;
}

// A list of paths that must hold one of ours.
struct PathList {
  PathList(Words environment, const char* variable, const char* needed, bool is_first)
      : name(variable), ours(needed), theirs(value_in(environment, variable)), leads(is_first) {}

  bool is_whole() const {
    if (theirs == nullptr || *ours == '\0') return *ours == '\0';
    // An earlier folder could hide the agent's sitecustomize behind its own.
    return leads ? std::string_view(theirs).starts_with(ours)
                 : std::strstr(theirs, ours) != nullptr;
  }

  bool is_missing() const { return theirs == nullptr || std::strstr(theirs, ours) == nullptr; }

  size_t size() const {
    return std::strlen(name) + std::strlen(ours) + (theirs != nullptr ? std::strlen(theirs) : 0) +
           3;
  }

  char* mended(char* entry) const {
    const char* rest = theirs != nullptr ? theirs : "";
    std::snprintf(entry, size(), "%s=%s%s%s", name, leads ? ours : rest, *rest != '\0' ? ":" : "",
                  leads ? rest : ours);
    return entry;
  }

  const char* name;
  const char* ours;
  const char* theirs;
  bool leads;
};

// Calls `start` with `environment`, or with a copy that has what it lacks.
template <typename Start>
auto with_our_variables(Words environment, const Start& start) {
  const char* const* inherited = inherited_variables();
  const char* agent = value_in(environment, kAgentVariable);
  const std::array lists = {
      PathList(environment, "LD_PRELOAD", own_path, /*is_first=*/false),
      PathList(environment, "PYTHONPATH", agent != nullptr ? agent : agent_folder(), true)};
  if (agent != nullptr && lists[0].is_whole() && lists[1].is_whole()) return start(environment);

  const size_t count = count_of(environment);
  auto** mended = static_cast<char**>(alloca((count + count_of(inherited) + 4) * sizeof(char*)));
  char** end = mended;
  for (size_t i = 0; i < count; ++i) {
    bool is_replaced = false;
    for (const PathList& list : lists)
      is_replaced |= !list.is_whole() && assigns(environment[i], list.name);
    if (!is_replaced) *end++ = environment[i];
  }
  for (const PathList& list : lists) {
    if (!list.is_whole()) *end++ = list.mended(static_cast<char*>(alloca(list.size())));
  }
  // `traindiff run` does not reach such a child, so a check must not seed it either.
  if (lists[1].is_missing() && value_in(environment, "TRAINDIFF_UNSEEDED") == nullptr)
    *end++ = const_cast<char*>("TRAINDIFF_UNSEEDED=1");
  // With the agent's variable there, any that is missing was left out by another traindiff.
  for (; agent == nullptr && *inherited != nullptr; ++inherited) {
    if (value_in(environment, {*inherited, std::strcspn(*inherited, "=")}) == nullptr)
      *end++ = const_cast<char*>(*inherited);
  }
  *end = nullptr;
  return start(mended);
}

void note_program(const char* name, bool searches) {
  tell_ledger([&](const Ledger& ledger) {
    PathBuffer path;
    // Python's ctypes asks ldconfig where libraries are, which changes nothing.
    if (last_name(name).starts_with("ldconfig") ||
        !find_program(name, searches ? std::getenv("PATH") : "", path) ||
        reach_of(path.data()) == Reach::kLibrary)
      return;
    ask_for_tracer(ledger, Act::kOtherProgram, {.path = path.data(), .follow = true});
  });
}

// For the execl family: `rest` is left after the null that ends the arguments.
template <typename Start>
int with_arguments(const char* first, va_list& rest, const Start& start) {
  va_list counting;
  va_copy(counting, rest);
  size_t count = 1;
  for (const char* word = first; word != nullptr; word = va_arg(counting, const char*)) ++count;
  va_end(counting);
  auto** words = static_cast<char**>(alloca(count * sizeof(char*)));
  words[0] = const_cast<char*>(first);
  for (size_t i = 1; i < count; ++i) words[i] = va_arg(rest, char*);
  return start(words);
}

// system() and popen() pass on this process's own environment, where no hook sees it.
void mend_own_environment() {
  with_our_variables(environ, [](Words mended) {
    if (mended == environ) return 0;
    for (; *mended != nullptr; ++mended) {
      const std::string_view entry = *mended;
      if (entry.starts_with("TRAINDIFF_") || assigns(entry, "LD_PRELOAD") ||
          assigns(entry, "PYTHONPATH"))
        ::putenv(::strdup(*mended));  // NOLINT(clang-analyzer-unix.Malloc): the environment owns it
    }
    return 0;
  });
}

}  // namespace

TRAINDIFF_HOOK(int, execve, const char* path, Words arguments, Words environment) {
  note_program(path, /*searches=*/false);
  return with_our_variables(
      environment, [&](Words mended) { return TRAINDIFF_NEXT(execve)(path, arguments, mended); });
}
TRAINDIFF_HOOK(int, execvpe, const char* name, Words arguments, Words environment) {
  note_program(name, /*searches=*/true);
  return with_our_variables(
      environment, [&](Words mended) { return TRAINDIFF_NEXT(execvpe)(name, arguments, mended); });
}
TRAINDIFF_HOOK(int, fexecve, int program, Words arguments, Words environment) {
  std::array<char, 32> path{};
  std::snprintf(path.data(), path.size(), "/proc/self/fd/%d", program);
  note_program(path.data(), /*searches=*/false);
  return with_our_variables(environment, [&](Words mended) {
    return TRAINDIFF_NEXT(fexecve)(program, arguments, mended);
  });
}
TRAINDIFF_HOOK(int, execv, const char* path, Words arguments) {
  return hook_execve(path, arguments, environ);
}
TRAINDIFF_HOOK(int, execvp, const char* name, Words arguments) {
  return hook_execvpe(name, arguments, environ);
}

#define TRAINDIFF_LISTING_HOOK(name, start, environment)                                           \
  TRAINDIFF_HOOK(int, name, const char* path, const char* first, ...) {                            \
    va_list rest;                                                                                  \
    va_start(rest, first);                                                                         \
    const int result =                                                                             \
        with_arguments(first, rest, [&](Words words) { return start(path, words, environment); }); \
    va_end(rest);                                                                                  \
    return result;                                                                                 \
  }

TRAINDIFF_LISTING_HOOK(execl, hook_execve, environ)
TRAINDIFF_LISTING_HOOK(execlp, hook_execvpe, environ)
TRAINDIFF_LISTING_HOOK(execle, hook_execve, va_arg(rest, Words))

#define TRAINDIFF_SPAWNING_HOOK(name, searches)                                         \
  TRAINDIFF_HOOK(int, name, pid_t* child, const char* path, const void* actions,        \
                 const void* attributes, Words arguments, Words environment) {          \
    note_program(path, searches);                                                       \
    return with_our_variables(environment, [&](Words mended) {                          \
      return TRAINDIFF_NEXT(name)(child, path, actions, attributes, arguments, mended); \
    });                                                                                 \
  }

TRAINDIFF_SPAWNING_HOOK(posix_spawn, false)
TRAINDIFF_SPAWNING_HOOK(posix_spawnp, true)

// The child opens the file within libc, so it is opened here first, which keeps its old self. With
// no truncation and no closing noted, it stays this launch's until the child has written it.
TRAINDIFF_HOOK(int, posix_spawn_file_actions_addopen, void* actions, int descriptor,
               const char* path, int flags, mode_t mode) {
  tell_ledger([&](const Ledger& ledger) {
    if ((flags & O_ACCMODE) == O_RDONLY || (flags & O_EXCL) != 0) return;
    const Ledger::Opened opened = ledger.open({.path = path, .follow = true}, flags, false, [&] {
      return ::open(path, (flags & ~O_TRUNC) | O_NONBLOCK | O_CLOEXEC, mode);
    });
    if (opened.is_noted) ledger.mapped(opened.result);
    if (opened.result >= 0) ::close(opened.result);
  });
  return TRAINDIFF_NEXT(posix_spawn_file_actions_addopen)(actions, descriptor, path, flags, mode);
}

TRAINDIFF_HOOK(int, system, const char* command) {
  mend_own_environment();
  return TRAINDIFF_NEXT(system)(command);
}
TRAINDIFF_HOOK(FILE*, popen, const char* command, const char* mode) {
  mend_own_environment();
  return TRAINDIFF_NEXT(popen)(command, mode);
}
