#include "preload/answers.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>
#include <tuple>
#include <utility>

#include "preload/askers.hpp"
#include "preload/chance_format.hpp"
#include "preload/journal_format.hpp"
#include "preload/process.hpp"

namespace traindiff::preload {
namespace {

using Role = Asker::Role;

constexpr size_t kLongestSeed = 8;
constexpr int kFirstPid = (1 << 23) + 5000;  // Above Linux's largest, so no signal goes astray.

[[gnu::tls_model("initial-exec")]] thread_local bool is_answering = false;
// For each thread and asker by itself, so that none moves another's values.
[[gnu::tls_model("initial-exec")]] thread_local std::array<uint32_t, kMostAskers> entropy_uses;
[[gnu::tls_model("initial-exec")]] thread_local std::array<uint32_t, 256> clock_uses;
std::array<std::atomic<uint32_t>, 4096> noted_places;
std::atomic<int> forks;  // between this process and the one that was started

// Keeps errno, and keeps our own calls from being answered.
class Answering {
 public:
  Answering() : is_outermost_(!std::exchange(is_answering, true)) {}
  Answering(const Answering&) = delete;
  Answering& operator=(const Answering&) = delete;
  ~Answering() {
    if (is_outermost_) is_answering = false;
    errno = number_;
  }

  Asker* asker(const void* caller) const { return is_outermost_ ? asker_behind(caller) : nullptr; }

 private:
  bool is_outermost_;
  int number_ = errno;
};

// What follows `start` in the entry or the word that has it, or null.
const char* our_variable(std::string_view start) {
  for (const char* const* entry = inherited_variables(); *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with(start)) return *entry + start.size();
  }
  return nullptr;
}

// src/protocol/request_list.hpp spells the requests.
const char* request(const char* start) {
  const char* words = our_variable("TRAINDIFF_INTERVENTIONS=");
  const char* found = words == nullptr ? nullptr : std::strstr(words, start);
  return found == nullptr ? nullptr : found + std::strlen(start);
}

struct Source {
  const char* name;
  const char* pinning;
  const char* following;

  std::optional<int64_t> salt() const {
    const char* text = request(pinning);
    return text == nullptr ? std::nullopt : std::optional(std::strtoll(text, nullptr, 10));
  }
};
constexpr Source kEntropy{"entropy", "native=entropy,", "follow=native,entropy"};
constexpr Source kClock{"clock", "native=clock,", "follow=native,clock"};
constexpr Source kPid{"pid", "native=pid,", "follow=native,pid"};
constexpr Source kCores{"cores", "native=cores,", "follow=native,cores"};

int open_ours(const char* path, int flags) { return ::open(path, flags | O_CLOEXEC, 0600); }

int open_in_recording(const char* name, int flags) {
  const char* recording = our_variable("TRAINDIFF_RECORDING=");
  if (recording == nullptr) return -1;
  PathBuffer path;
  std::snprintf(path.data(), path.size(), "%s/%s", recording, name);
  return open_ours(path.data(), flags);
}

std::array<char, kLineBytes> running_line() {
  std::array<char, kLineBytes> line{};
  const char* path = std::getenv(kLineVariable);
  if (const int file = path == nullptr ? -1 : open_ours(path, O_RDONLY); file >= 0) {
    std::ignore = ::pread(file, line.data(), line.size() - 1, 0);
    ::close(file);
  }
  return line;
}

bool is_listed(uint32_t place, const char* numbers) {
  for (char* end = nullptr; numbers != nullptr; numbers = *end == ':' ? end + 1 : nullptr) {
    if (std::strtoul(numbers, &end, 10) == place) return true;
  }
  return false;
}

// While the source is followed, notes the place, and says whether it is to get other values.
bool is_varied(const Source& source, const Asker& asker, bool is_hash_keys = false) {
  if (request(source.following) == nullptr) return false;
  const std::array<char, kLineBytes> line = running_line();
  const auto place = static_cast<uint32_t>(hash_of(asker.name.data()) + hash_of(line.data()));
  if (noted_places[place % noted_places.size()].exchange(place) != place) {
    std::array<char, 2 * kLineBytes> text{};
    const int size = std::snprintf(text.data(), text.size(), "%s\t%u\t%d\t%s\t%s\n", source.name,
                                   place, is_hash_keys ? 1 : 0, asker.name.data(), line.data());
    const int file = open_in_recording(kAskersFile, O_WRONLY | O_CREAT | O_APPEND);
    std::ignore = ::write(file, text.data(), size);
    ::close(file);
  }
  return is_listed(place, request("vary=0,"));
}

// Anything long enough for a key stays real, unless it goes to code that can have no use for one.
bool may_have_repeatable(Asker& asker, Asking asking, size_t size) {
  if (asker.role == Role::kPython) return asking == Asking::kDevice && size <= kLongestSeed;
  if (asker.role != Role::kLibrary && asker.role != Role::kProgram) return false;
  if (size <= kLongestSeed || asking == Asking::kSeed || asking == Asking::kHashKeys) return true;
  // Nothing tells what `head`, or a script in another language, is reading for.
  const bool passes_it_on = (asker.role == Role::kProgram && asking == Asking::kDevice) ||
                            asker.is_named({"perl", "ruby", "php", "jvm", "java", "julia"});
  return !passes_it_on && !asker.holds_tls();
}

// Frameworks and their runtimes use the clock and the pid for timeouts and names.
bool may_be_misled(const Asker* asker) {
  return asker != nullptr && (asker->role == Role::kLibrary || asker->role == Role::kProgram) &&
         !asker->is_named({"torch/", "jaxlib/", "tensorflow/", "nvidia/", "omp", "tbb", "zmq",
                           "mkl", "blas", "cuda", "mpi", "sleep", "timeout"});
}

uint32_t checksum_of_command() {
  uint32_t sum = ~0U;  // CRC-32, as Python's binascii has it
  std::array<uint8_t, 1024> bytes{};
  const int file = open_ours("/proc/self/cmdline", O_RDONLY);
  for (ssize_t size = 0; (size = ::read(file, bytes.data(), bytes.size())) > 0;) {
    for (const uint8_t byte : std::span(bytes.data(), static_cast<size_t>(size))) {
      sum ^= byte;
      for (int bit = 0; bit < 8; ++bit) sum = sum >> 1U ^ (sum % 2 == 1 ? 0xEDB88320 : 0);
    }
  }
  ::close(file);
  return ~sum % 256;
}

bool has_rank(const HashSalt& salt) {
  if (salt.rank[0] == '=') return true;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (std::strcmp(*entry, salt.rank.data()) == 0) return true;
  }
  return false;
}

// A command with a temporary name in it, or one that the user has changed, takes the next in line.
const HashSalt* take_own(std::span<HashSalt> salts) {
  const uint32_t command = checksum_of_command();
  for (const bool must_match : {true, false}) {
    for (HashSalt& salt : salts) {
      if ((!must_match || salt.command == command) && has_rank(salt) &&
          std::atomic_ref(salt.is_taken).exchange(1) == 0)
        return &salt;
    }
  }
  return nullptr;
}

// The salt that this Python had in the run that is replayed.
bool answer_hash_salt(const void* caller, void* bytes, size_t size) {
  if (size != HashSalt().bytes.size() || request("replay=") == nullptr) return false;
  const Answering answering;
  const Asker* asker = answering.asker(caller);
  const auto has_begun = reinterpret_cast<int (*)()>(::dlsym(RTLD_DEFAULT, "Py_IsInitialized"));
  if (asker == nullptr || asker->role != Role::kPython || has_begun == nullptr || has_begun() != 0)
    return false;
  const int file = open_in_recording(kSaltsFile, O_RDWR);
  const auto length = static_cast<size_t>(::lseek(file, 0, SEEK_END));
  void* mapping = ::mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  ::close(file);
  if (mapping == MAP_FAILED) return false;
  const HashSalt* own = take_own({static_cast<HashSalt*>(mapping), length / sizeof(HashSalt)});
  if (own != nullptr) std::memcpy(bytes, own->bytes.data(), size);
  ::munmap(mapping, length);
  return own != nullptr;
}

[[gnu::constructor]] void on_load() {
  ::pthread_atfork(nullptr, nullptr, [] { ++forks; });
  cpu_set_t cores;
  const Answering answering;
  if (kCores.salt() != 1 || ::sched_getaffinity(0, sizeof cores, &cores) != 0) return;
  for (int core = CPU_SETSIZE; core-- > 0 && CPU_COUNT(&cores) > 1;) CPU_CLR(core, &cores);
  ::sched_setaffinity(0, sizeof cores, &cores);
}

}  // namespace

bool answers_entropy() {
  static std::atomic<int> known;  // It is asked at every read.
  if (known == 0 && *inherited_variables() != nullptr) known = kEntropy.salt() ? 1 : -1;
  return known > 0;
}

bool answer_entropy(const void* caller, Asking asking, void* bytes, size_t size) {
  if (size == 0 || !answers_entropy()) return false;
  const Answering answering;
  Asker* asker = answering.asker(caller);
  if (asker == nullptr || !may_have_repeatable(*asker, asking, size)) return false;
  std::array<uint64_t, 5> key = {hash_of(asker->name.data()), entropy_uses[asker->index]++,
                                 static_cast<uint64_t>(kEntropy.salt().value_or(0)),
                                 is_varied(kEntropy, *asker, asking == Asking::kHashKeys)};
  for (size_t i = 0; i < size; ++i, ++key.back()) {
    const uint64_t hash = hash_of({reinterpret_cast<const char*>(key.data()), sizeof key});
    static_cast<uint8_t*>(bytes)[i] = static_cast<uint8_t>(hash * 0x9E3779B97F4A7C15 >> 56U);
  }
  return true;
}

// Rust's standard library asks for the keys of its hash maps with GRND_INSECURE.
bool answer_getrandom(const void* caller, void* bytes, size_t size, unsigned flags) {
  constexpr unsigned kInsecure = 4;
  const Asking asking = (flags & kInsecure) != 0 ? Asking::kHashKeys : Asking::kSystem;
  return answer_hash_salt(caller, bytes, size) || answer_entropy(caller, asking, bytes, size);
}

// It moves a millisecond each time that one place reads it. Varied, it is earlier, because a later
// time would make a wait last until then.
std::optional<int64_t> answer_time_ns(const void* caller) {
  constexpr int64_t kTick = 1'000'003;
  constexpr int64_t kEarlier = 90'061'373'046'875;
  const std::optional<int64_t> start = kClock.salt();
  if (!start) return std::nullopt;
  const Answering answering;
  const Asker* asker = answering.asker(caller);
  if (!may_be_misled(asker)) return std::nullopt;
  const uintptr_t offset = reinterpret_cast<uintptr_t>(caller) % 4096;  // the same under ASLR
  const int64_t ticks = ++clock_uses[(hash_of(asker->name.data()) + offset) % clock_uses.size()];
  return *start * 1'000'000'000 + ticks * kTick - (is_varied(kClock, *asker) ? kEarlier : 0);
}

std::optional<int> answer_pid(const void* caller) {
  const std::optional<int64_t> salt = kPid.salt();
  if (!salt) return std::nullopt;
  const Answering answering;
  const Asker* asker = answering.asker(caller);
  if (!may_be_misled(asker)) return std::nullopt;
  return kFirstPid + forks + (*salt != 0 || is_varied(kPid, *asker) ? 1237 : 0);
}

bool is_made_up_pid(int pid) { return pid >= kFirstPid && kPid.salt(); }

bool sees_one_core(const void* caller) {
  if (!kCores.salt()) return false;
  const Answering answering;
  const Asker* asker = answering.asker(caller);
  return asker != nullptr && asker->role != Role::kPython && asker->role != Role::kTraindiff;
}

}  // namespace traindiff::preload
