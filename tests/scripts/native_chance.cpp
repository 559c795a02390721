// Prints a number that chance gave it in the way that its argument names.
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <random>
#include <string_view>

int main(int, char** argv) {
  const std::string_view way = argv[1];
  std::array<unsigned long, 4> words{};
#ifdef WITH_TLS
  if (way == "label") std::puts("tls13 c hs traffic");
#endif
  if (way == "random_device") words[0] = std::random_device()();
  if (way == "getrandom" && ::getrandom(words.data(), sizeof words, 0) < 0) return 1;
  if (way == "syscall" && ::syscall(SYS_getrandom, words.data(), sizeof words, 0) < 0) return 1;
  if (way == "clock") words[0] = std::chrono::system_clock::now().time_since_epoch().count();
  if (way == "pid") words[0] = ::getpid();
  std::printf("%lu\n", words[0] % 1'000'000'007);
}
