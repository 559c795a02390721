/* Carries out the lines "OPERATION PATH PATH" of a file, and goes on where one fails. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utime.h>

static int is(const char* left, const char* right) { return strcmp(left, right) == 0; }

static void put(const char* path, const char* mode, const char* text) {
  FILE* file = fopen(path, mode);
  if (file == NULL) return;
  fputs(text, file);
  fclose(file);
}

static void put_mapped(const char* path) {
  const int file = open(path, O_RDWR);
  struct stat status;
  if (file < 0 || fstat(file, &status) != 0) return;
  char* bytes = mmap(NULL, status.st_size, PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (bytes == MAP_FAILED) return;
  bytes[0] = '!';
  munmap(bytes, status.st_size);
}

static void put_through_temporary(const char* path, const char* text) {
  char name[] = "partial-XXXXXX";
  const int file = mkstemp(name);
  if (write(file, text, strlen(text)) >= 0) rename(name, path);
  close(file);
}

static int carry_out(const char* operation, const char* a, const char* b) {
  if (is(operation, "write")) put(a, "w", b);
  if (is(operation, "append")) put(a, "a", b);
  if (is(operation, "patch")) put(a, "r+", b);
  if (is(operation, "map")) put_mapped(a);
  if (is(operation, "replace")) put_through_temporary(a, b);
  if (is(operation, "truncate")) return truncate(a, 2);
  if (is(operation, "remove")) return remove(a);
  if (is(operation, "remove-tree")) return (int)syscall(SYS_unlinkat, AT_FDCWD, a, 0);
  if (is(operation, "rename")) return rename(a, b);
  if (is(operation, "swap")) return renameat2(AT_FDCWD, a, AT_FDCWD, b, RENAME_EXCHANGE);
  if (is(operation, "link")) return link(a, b);
  if (is(operation, "symlink")) return symlink(a, b);
  if (is(operation, "folder")) return mkdir(a, 0750);
  if (is(operation, "mode")) return chmod(a, 0700);
  if (is(operation, "touch")) return utime(a, NULL);
  if (is(operation, "print")) return puts(a) < 0 || fflush(stdout);
  if (is(operation, "die")) return raise(SIGKILL);
  return 0;
}

int main(int count, char** words) {
  FILE* plan = count == 2 ? fopen(words[1], "r") : NULL;
  if (plan == NULL) return 2;
  char operation[32];
  char a[512];
  char b[512];
  /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.DeprecatedOrUnsafeBufferHandling) */
  while (fscanf(plan, "%31s %511s %511s", operation, a, b) == 3) carry_out(operation, a, b);
  return fclose(plan);
}
