#include "preload/process.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "preload/hook.hpp"

namespace traindiff::preload {
namespace {

constexpr std::string_view kOurPrefix = "TRAINDIFF_";

[[gnu::tls_model("initial-exec")]] thread_local bool is_inside = false;

pthread_once_t once = PTHREAD_ONCE_INIT;
std::atomic<bool> has_started;
PathBuffer folder;
PathBuffer workspace;
PathBuffer agent;
constinit Ledger ledger(folder.data(), workspace.data());
const uint8_t* filter = nullptr;
pid_t owner = 0;

// Copies, since programs overwrite their environment to change their title.
std::array<char, 64 << 10> variable_text;
std::array<const char*, 32> variables;

std::atomic<bool> is_python_without_agent;
std::array<std::atomic<uint8_t>, 256> reads_by_extension;
std::array<std::atomic<bool>, 4096> read_in_folder;

void copy_variables() {
  size_t used = 0;
  size_t count = 0;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with(kOurPrefix) || count + 1 == variables.size() ||
        used + text.size() >= variable_text.size())
      continue;
    variables[count++] = std::strcpy(&variable_text[used], *entry);  // NOLINT: its size is known
    used += text.size() + 1;
  }
}

void join_launch(const char* path) {
  const int descriptor = open_journal(path, O_RDONLY);
  if (descriptor < 0) return;  // The launch is over, or this is another machine.
  void* mapping = ::mmap(nullptr, kFilterBytes, PROT_READ, MAP_PRIVATE, descriptor, kFilterOffset);
  if (mapping != MAP_FAILED &&
      ::pread(descriptor, workspace.data(), workspace.size(), offsetof(Header, workspace)) > 0) {
    filter = static_cast<const uint8_t*>(mapping);
    std::snprintf(folder.data(), folder.size(), "%s", path);
  }
  ::close(descriptor);
}

void start() {
  const int number = errno;
  copy_variables();
  if (const char* text = std::getenv(kAgentVariable))
    std::snprintf(agent.data(), agent.size(), "%s", text);
  if (const char* path = std::getenv(kLedgerVariable)) join_launch(path);
  owner = ::getpid();
  has_started = true;
  errno = number;
}

// The constructors of other libraries run first, and may use files.
void ensure_started() {
  // libc has not set up the environment when a sanitizer's runtime starts.
  if (has_started.load(std::memory_order_acquire) || is_inside || environ == nullptr) return;
  is_inside = true;
  ::pthread_once(&once, start);
  is_inside = false;
}

[[gnu::constructor]] void on_load() {
  ensure_started();
  ::pthread_atfork(nullptr, nullptr, [] { owner = ::getpid(); });
  is_python_without_agent = ::dlsym(RTLD_DEFAULT, "Py_IsInitialized") != nullptr;
  ::dlerror();
}

bool is_active(const char* path) {
  ensure_started();
  return filter != nullptr && !is_inside && path != nullptr;
}

bool was_left_earlier(std::string_view name) {
  const uint64_t bit = filter_bit(name);
  return (filter[bit / 8] >> bit % 8 & 1U) != 0;
}

// Python opens a package's first file, or its compiled form, when it imports it.
void watch_imports(int where, const char* path) {
  const char* in_agent = agent[0] == '\0' ? nullptr : std::strstr(path, agent.data());
  if (in_agent != nullptr &&
      std::strstr(in_agent + std::strlen(agent.data()), "/agent.") != nullptr)
    is_python_without_agent = false;
  std::string_view package = path;
  const std::string_view name = last_name(package);
  if (!name.starts_with("__init__.") || package.size() == name.size()) return;
  package.remove_suffix(name.size());
  if (package.ends_with("/__pycache__/")) package.remove_suffix(sizeof "__pycache__");
  for (const char* known : {"numpy", "torch", "jax", "tensorflow"}) {
    if (last_name(package) != known) continue;
    tell_ledger([&](const Ledger& it) { it.note(Act::kUnwatchedPython, {where, path}, known); });
  }
}

// Of a data set, the first files stand for the rest, so that reading it costs nothing.
bool is_sampled(std::string_view path, std::string_view name) {
  constexpr uint8_t kMostOfAnExtension = 64;
  std::string_view extension = name;
  extension.remove_prefix(std::min(name.rfind('.'), name.size()));
  if (extension == ".pyc" || extension == ".py" || extension == ".so") return false;
  const uint64_t kind = hash_of(extension);
  std::atomic<uint8_t>& reads = reads_by_extension[kind % reads_by_extension.size()];
  path.remove_suffix(name.size());
  const bool is_early = reads.load(std::memory_order_relaxed) < kMostOfAnExtension;
  std::atomic<bool>& seen = read_in_folder[(hash_of(path) ^ kind) % read_in_folder.size()];
  // Folders of a data set come in thousands, and mostly have numbers for names.
  const bool is_new_folder = !seen.load(std::memory_order_relaxed) &&
                             last_name(path).find_first_of("0123456789") == std::string_view::npos;
  if (!is_early && !is_new_folder) return false;
  for (const char* system : {"/proc/", "/sys/", "/etc/", "/usr/lib/", "/usr/share/"}) {
    if (path.starts_with(system)) return false;
  }
  if (path.find("-packages/") != std::string_view::npos) return false;
  seen = true;
  if (is_early) ++reads;
  return true;
}

}  // namespace

Inside::Inside() {
  if (!is_active("")) return;
  ledger_ = &preload::ledger;
  is_inside = true;
}

Inside::~Inside() {
  if (ledger_ != nullptr) is_inside = false;
}

void ask_for_tracer(const Ledger& noting, Act act, const Location& where) {
  const int64_t event = noting.note(act, where, "", ::gettid());
  constexpr useconds_t kPause = 1000;
  const int journal = open_journal(folder.data(), O_RDONLY);
  for (int64_t answered = 0;
       ::pread(journal, &answered, sizeof answered, offsetof(Header, answered)) > 0 &&
       answered < event;)
    ::usleep(kPause);
  if (journal >= 0) ::close(journal);
}

const char* const* inherited_variables() {
  ensure_started();
  return variables.data();
}

const char* agent_folder() { return agent.data(); }

void note_read(int where, const char* path) {
  if (!is_active(path)) return;
  if (is_python_without_agent.load(std::memory_order_relaxed)) watch_imports(where, path);
  const std::string_view name = last_name(path);
  if (!was_left_earlier(name) && !is_sampled(path, name)) return;
  tell_ledger([&](const Ledger& it) { it.note(Act::kRead, {where, path, /*follow=*/true}); });
}

void note_look(int where, const char* path) {
  if (!is_active(path) || *path == '\0' || !was_left_earlier(last_name(path))) return;
  tell_ledger([&](const Ledger& it) { it.note(Act::kLookedAt, {where, path}); });
}

void change_use(int descriptor, Use use) {
  if (descriptor < 0 || descriptor >= kMostDescriptors) return;
  // A child of vfork shares this table, but not the descriptors.
  if (::getpid() == owner) uses[descriptor] = use;
}

}  // namespace traindiff::preload

// AddressSanitizer otherwise refuses to start behind a preloaded library.
TRAINDIFF_HOOK(const char*, __asan_default_options) { return "verify_asan_link_order=0"; }
