/* Trains eight tensors of several types for 12 steps. `bit_flip SEED` flips one random bit for the
 * length of one random step, and prints that step and the tensor; seed 0 flips none. */
#include <stdio.h>
#include <stdlib.h>
#include <traindiff/traindiff.h>

enum { kTensors = 8, kSteps = 12, kMostBytes = 40000 };

static unsigned char values[kTensors][kMostBytes];

int main(int argc, char** argv) {
  const char* dtypes[] = {"uint8", "int16", "int32", "int64"};
  const char* names[kTensors] = {"a", "b b", "c\"c", "d'd", "größe", "模型", "g/g", "h.0"};
  const int64_t bytes[kTensors] = {1, 2, 12, 240, 1023, 16384, 16388, kMostBytes};
  const unsigned seed = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 0;
  for (int i = 0; i < kTensors; ++i) {
    const int64_t count = bytes[i] >> (i % 4);
    const traindiff_tensor tensor = {.struct_size = sizeof tensor,
                                     .name = names[i],
                                     .dtype = dtypes[i % 4],
                                     .data = values[i],
                                     .shape = &count,
                                     .ndim = 1,
                                     .kind = TRAINDIFF_GRADIENT + i / 2};
    traindiff_register(&tensor);
  }
  srandom(seed);
  const long faulty_step = seed == 0 ? 0 : 1 + random() % kSteps;
  const long faulty = random() % kTensors;
  const long bit = random() % (8 * bytes[faulty]);
  traindiff_begin();
  for (long step = 1; step <= kSteps; ++step) {
    const unsigned char flip = step == faulty_step ? 1U << (bit % 8) : 0;
    for (long i = 0; i < kTensors; ++i) values[i][step % bytes[i]] += 3;
    values[faulty][bit / 8] ^= flip;
    traindiff_end_step();
    values[faulty][bit / 8] ^= flip;
  }
  printf("%ld %s\n", faulty_step, names[faulty]);
  return traindiff_finish();
}
