// The calls by which chance reaches native code. Only the library for experiments has them.
#include <pthread.h>
#include <sched.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <ctime>
#include <tuple>

#include "preload/answers.hpp"
#include "preload/hook.hpp"

using namespace traindiff::preload;

#define TRAINDIFF_CALLER __builtin_return_address(0)

namespace {

constexpr int64_t kSecond = 1'000'000'000;

bool answer_read(const void* caller, int descriptor, void* bytes, size_t size) {
  constexpr size_t kLargestBuffer = 64 << 10;
  if (size > kLargestBuffer || !answers_entropy()) return false;
  const int number = errno;
  struct stat status {};
  const bool is_device = ::fstat(descriptor, &status) == 0 && S_ISCHR(status.st_mode) &&
                         (status.st_rdev == makedev(1, 8) || status.st_rdev == makedev(1, 9));
  errno = number;
  return is_device && answer_entropy(caller, Asking::kDevice, bytes, size);
}

bool answer_stream(const void* caller, FILE* stream, void* bytes, size_t size) {
  return answers_entropy() && answer_read(caller, ::fileno_unlocked(stream), bytes, size);
}

// The C++ runtime may have been loaded where RTLD_NEXT does not reach, so these do its work.
uint32_t random_word(const void* caller) {
  uint32_t word = 0;
  if (!answer_entropy(caller, Asking::kSeed, &word, sizeof word))
    std::ignore = ::getrandom(&word, sizeof word, 0);
  return word;
}

int keep_first_core(const void* caller, int result, size_t size, cpu_set_t* cores) {
  if (result != 0 || !sees_one_core(caller)) return result;
  for (size_t core = 8 * size; core-- > 0 && CPU_COUNT_S(size, cores) > 1;)
    CPU_CLR_S(core, size, cores);
  return result;
}

}  // namespace

TRAINDIFF_HOOK(ssize_t, getrandom, void* bytes, size_t size, unsigned flags) {
  if (answer_getrandom(TRAINDIFF_CALLER, bytes, size, flags)) return static_cast<ssize_t>(size);
  return TRAINDIFF_NEXT(getrandom)(bytes, size, flags);
}
TRAINDIFF_HOOK(int, getentropy, void* bytes, size_t size) {
  if (answer_getrandom(TRAINDIFF_CALLER, bytes, size, 0)) return 0;
  return TRAINDIFF_NEXT(getentropy)(bytes, size);
}
TRAINDIFF_HOOK(ssize_t, read, int descriptor, void* bytes, size_t size) {
  if (answer_read(TRAINDIFF_CALLER, descriptor, bytes, size)) return static_cast<ssize_t>(size);
  return TRAINDIFF_NEXT(read)(descriptor, bytes, size);
}
TRAINDIFF_HOOK(size_t, fread, void* bytes, size_t size, size_t count, FILE* stream) {
  if (answer_stream(TRAINDIFF_CALLER, stream, bytes, size * count)) return count;
  return TRAINDIFF_NEXT(fread)(bytes, size, count, stream);
}
TRAINDIFF_HOOK(size_t, fread_unlocked, void* bytes, size_t size, size_t count, FILE* stream) {
  if (answer_stream(TRAINDIFF_CALLER, stream, bytes, size * count)) return count;
  return TRAINDIFF_NEXT(fread_unlocked)(bytes, size, count, stream);
}
TRAINDIFF_HOOK(uint32_t, arc4random) { return random_word(TRAINDIFF_CALLER); }

// std::random_device, in libstdc++ and in libc++. It may use an instruction, and no call at all.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
TRAINDIFF_HOOK(uint32_t, _ZNSt13random_device9_M_getvalEv, void*) {
  return random_word(TRAINDIFF_CALLER);
}
TRAINDIFF_HOOK(uint32_t, _ZNSt3__113random_deviceclEv, void*) {
  return random_word(TRAINDIFF_CALLER);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

TRAINDIFF_HOOK(time_t, time, time_t* result) {
  const std::optional<int64_t> now = answer_time_ns(TRAINDIFF_CALLER);
  if (!now) return TRAINDIFF_NEXT(time)(result);
  if (result != nullptr) *result = *now / kSecond;
  return *now / kSecond;
}
TRAINDIFF_HOOK(int, gettimeofday, timeval* result, void* zone) {
  const int status = TRAINDIFF_NEXT(gettimeofday)(result, zone);
  const std::optional<int64_t> now = answer_time_ns(TRAINDIFF_CALLER);
  if (now && result != nullptr) *result = {*now / kSecond, *now % kSecond / 1000};
  return status;
}
TRAINDIFF_HOOK(int, clock_gettime, clockid_t clock, timespec* result) {
  const std::optional<int64_t> now =
      clock == CLOCK_REALTIME ? answer_time_ns(TRAINDIFF_CALLER) : std::nullopt;
  if (!now) return TRAINDIFF_NEXT(clock_gettime)(clock, result);
  *result = {*now / kSecond, *now % kSecond};
  return 0;
}

TRAINDIFF_HOOK(pid_t, getpid) {
  const std::optional<int> pid = answer_pid(TRAINDIFF_CALLER);
  return pid ? *pid : TRAINDIFF_NEXT(getpid)();
}
TRAINDIFF_HOOK(int, kill, pid_t pid, int signal) {
  return TRAINDIFF_NEXT(kill)(is_made_up_pid(pid) ? TRAINDIFF_NEXT(getpid)() : pid, signal);
}

TRAINDIFF_HOOK(int, get_nprocs) {
  return sees_one_core(TRAINDIFF_CALLER) ? 1 : TRAINDIFF_NEXT(get_nprocs)();
}
TRAINDIFF_HOOK(long, sysconf, int name) {
  if (name == _SC_NPROCESSORS_ONLN && sees_one_core(TRAINDIFF_CALLER)) return 1;
  return TRAINDIFF_NEXT(sysconf)(name);
}
TRAINDIFF_HOOK(int, sched_getaffinity, pid_t pid, size_t size, cpu_set_t* cores) {
  const int result = TRAINDIFF_NEXT(sched_getaffinity)(pid, size, cores);
  return keep_first_core(TRAINDIFF_CALLER, result, size, cores);
}
TRAINDIFF_HOOK(int, pthread_getaffinity_np, pthread_t thread, size_t size, cpu_set_t* cores) {
  const int result = TRAINDIFF_NEXT(pthread_getaffinity_np)(thread, size, cores);
  return keep_first_core(TRAINDIFF_CALLER, result, size, cores);
}
