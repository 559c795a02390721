/* Trains through the C API: `native_training STEPS [FAULTY_STEP]`. */
#include <stdio.h>
#include <stdlib.h>
#include <traindiff/traindiff.h>

int main(int argc, char** argv) {
  const long steps = strtol(argv[1], NULL, 10);
  const long faulty_step = argc > 2 ? strtol(argv[2], NULL, 10) : -1;
  float weights[2][3] = {{1, 2, 3}, {4, 5, 6}};
  /* Described as its transpose, so that strides are followed. */
  const int64_t shape[] = {3, 2};
  const int64_t strides[] = {1, 3};
  const traindiff_tensor tensor = {.struct_size = sizeof tensor,
                                   .name = "weights",
                                   .dtype = "float32",
                                   .data = weights,
                                   .shape = shape,
                                   .strides = strides,
                                   .ndim = 2,
                                   .kind = TRAINDIFF_PARAMETER};
  traindiff_register(&tensor);
  traindiff_begin();
  for (long step = 1; step <= steps; ++step) {
    weights[0][0] *= 0.5F;
    if (step == faulty_step) weights[0][2] = 3.5F;
    if (traindiff_step(weights[0][0]) == TRAINDIFF_STOP) break;
  }
  printf("active %d seed %d\n", traindiff_active(), (int)traindiff_seed(99));
  return traindiff_finish();
}
