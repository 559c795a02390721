/* Data-parallel least squares over MPI. With RANK STEP, that rank skips that step's update. */
#include <mpi.h>
#include <stdlib.h>
#include <traindiff/traindiff.h>

enum { kSize = 16, kSteps = 6 };

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const long skipped =
      argc > 2 && strtol(argv[1], NULL, 10) == rank ? strtol(argv[2], NULL, 10) : 0;
  double weights[kSize] = {0};
  double gradient[kSize];
  const int64_t shape[] = {kSize};
  const traindiff_tensor tensor = {.struct_size = sizeof tensor,
                                   .name = "weights",
                                   .dtype = "float64",
                                   .data = weights,
                                   .shape = shape,
                                   .ndim = 1,
                                   .kind = TRAINDIFF_PARAMETER};
  traindiff_register(&tensor);
  traindiff_begin();
  for (int step = 1; step <= kSteps; ++step) {
    double loss = 0;
    for (int i = 0; i < kSize; ++i) {
      gradient[i] = weights[i] - (i + rank) % 5;
      loss += gradient[i] * gradient[i];
    }
    MPI_Allreduce(MPI_IN_PLACE, gradient, kSize, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < kSize && step != skipped; ++i) weights[i] -= 0.05 * gradient[i];
    if (traindiff_step(loss) == TRAINDIFF_STOP) break;
  }
  traindiff_finish();
  return MPI_Finalize();
}
