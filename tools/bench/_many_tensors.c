/* `_many_tensors TENSORS STEPS FAULTY_STEP`: from that step on, every tensor has other values. */
#include <stdio.h>
#include <stdlib.h>
#include <traindiff/traindiff.h>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const long tensors = strtol(argv[1], NULL, 10);
  const long steps = strtol(argv[2], NULL, 10);
  const long faulty_step = strtol(argv[3], NULL, 10);
  const int64_t shape[] = {4};
  float(*values)[4] = calloc(tensors, sizeof *values);
  for (long i = 0; i < tensors; ++i) {
    char name[64];
    snprintf(name, sizeof name, "model.layers.%ld.attention.weight", i);
    values[i][0] = (float)i;
    const traindiff_tensor tensor = {.struct_size = sizeof tensor,
                                     .name = name,
                                     .dtype = "float32",
                                     .data = values[i],
                                     .shape = shape,
                                     .ndim = 1,
                                     .kind = TRAINDIFF_PARAMETER};
    traindiff_register(&tensor);
  }
  traindiff_begin();
  for (long step = 1; step <= steps; ++step) {
    for (long i = 0; i < tensors; ++i) values[i][1] += step == faulty_step ? 2.0F : 1.0F;
    traindiff_step(1.0 / (double)step);
  }
  traindiff_finish();
  free(values);
  return 0;
}
