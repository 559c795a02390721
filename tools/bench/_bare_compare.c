// The yardstick of `diff`: two threads that each memcmp one half of two mapped files.
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

struct Half {
  const char* a;
  const char* b;
  size_t size;
  int differs;
};

static void* compare(void* argument) {
  struct Half* half = argument;
  half->differs = memcmp(half->a, half->b, half->size) != 0;
  return NULL;
}

static const char* map(const char* path, size_t* size) {
  const int file = open(path, O_RDONLY);
  struct stat status;
  if (file < 0 || fstat(file, &status) != 0) return MAP_FAILED;
  *size = (size_t)status.st_size;
  return mmap(NULL, *size, PROT_READ, MAP_SHARED, file, 0);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  size_t size = 0;
  size_t other_size = 0;
  const char* a = map(argv[1], &size);
  const char* b = map(argv[2], &other_size);
  if (a == MAP_FAILED || b == MAP_FAILED || size != other_size) return 2;
  const size_t middle = size / 2;
  struct Half first = {a, b, middle, 0};
  struct Half second = {a + middle, b + middle, size - middle, 0};
  pthread_t thread;
  if (pthread_create(&thread, NULL, compare, &second) != 0) return 2;
  compare(&first);
  pthread_join(thread, NULL);
  return first.differs || second.differs;
}
