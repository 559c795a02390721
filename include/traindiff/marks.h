/* Marks trainings within one process, and compares them. It works with or without the launcher.
 *
 *   traindiff_mark_begin("first");
 *   train();                          registers, begins, steps and finishes as in traindiff.h
 *   traindiff_mark_end();
 *   traindiff_mark_begin("second");
 *   train();
 *   traindiff_mark_end();
 *
 *   traindiff_comparison result = {sizeof result};
 *   if (traindiff_compare_marks("first", "second", &result) != TRAINDIFF_IDENTICAL) ...
 *
 * Within a mark the calls of traindiff.h record even without the launcher, into a temporary folder
 * that is removed at exit. Under the launcher the trainings are also part of its recording.
 */
#ifndef TRAINDIFF_MARKS_H
#define TRAINDIFF_MARKS_H

#include <traindiff/traindiff.h>

#ifdef __cplusplus
extern "C" {
#endif

enum traindiff_verdict {
  TRAINDIFF_IDENTICAL = 0,
  TRAINDIFF_DIFFERENT = 1,
  TRAINDIFF_INCONCLUSIVE = 2 /* nothing was recorded, a training failed, or it holds NaN */
};

/* The texts last until this thread's next comparison. */
typedef struct traindiff_comparison {
  size_t struct_size; /* sizeof(traindiff_comparison): later versions add fields at the end */
  int64_t steps;
  int64_t first_step;     /* the first that differs, or -1 */
  const char* first_name; /* the tensor that differs there, or "" */
  const char* first_kind; /* "loss", "gradient", "parameter", ..., or "" */
  double max_abs;         /* the largest deviation in the final state; NaN where it is unknown */
  const char* text;       /* the report, as `traindiff diff` prints it */
  const char* json;
} traindiff_comparison;

/* Starts a training with nothing registered. Marks do not nest, and a label that is used again
 * stands for the newer training. */
int traindiff_mark_begin(const char* label);

/* Ends it, and calls traindiff_finish if the training has not: its tensors must then be alive. */
int traindiff_mark_end(void);

/* Returns a traindiff_verdict, or TRAINDIFF_ERROR. `result` may be NULL. It runs the traindiff
 * program that was built or installed with this library, or else the one on PATH. */
int traindiff_compare_marks(const char* a, const char* b, traindiff_comparison* result);

#ifdef __cplusplus
}
#endif

#endif
