/* Records a native training program for traindiff.
 *
 *   traindiff_register(&weights);             once for each tensor
 *   traindiff_begin();                        the state before the first update
 *   for (...) {
 *     ...update...
 *     if (traindiff_step(loss) == TRAINDIFF_STOP) break;
 *   }
 *   traindiff_finish();                       while the tensors are still alive
 *
 * Without the traindiff launcher every call does nothing and returns TRAINDIFF_OK. After an error
 * the training may go on: the recording is marked incomplete and is never called identical.
 * The calls are thread-safe. A forked child starts with nothing registered.
 */
#ifndef TRAINDIFF_TRAINDIFF_H
#define TRAINDIFF_TRAINDIFF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum traindiff_status {
  TRAINDIFF_ERROR = -1, /* traindiff_last_error() says why */
  TRAINDIFF_OK = 0,
  TRAINDIFF_STOP = 1 /* the launcher has seen enough, as with --steps: leave the loop */
};

enum traindiff_kind {
  TRAINDIFF_GENERATOR = 0, /* generators and batches explain a verdict, and never decide it */
  TRAINDIFF_BATCH = 1,
  TRAINDIFF_ACTIVATION = 2,
  TRAINDIFF_LOSS = 3,
  TRAINDIFF_GRADIENT = 4,
  TRAINDIFF_PARAMETER = 5,
  TRAINDIFF_BUFFER = 6,
  TRAINDIFF_OPTIMIZER = 7
};

enum traindiff_device {
  TRAINDIFF_CPU = 0,
  TRAINDIFF_CUDA = 1 /* hashed on the device, in the context that owns the memory */
};

typedef struct traindiff_tensor {
  size_t struct_size;     /* sizeof(traindiff_tensor): later versions add fields at the end */
  const char* name;       /* unique within its kind; a gradient has its parameter's name */
  const char* dtype;      /* "float32", "bfloat16", "int64", ... as in PyTorch and NumPy */
  void* data;             /* the first element */
  const int64_t* shape;   /* `ndim` extents */
  const int64_t* strides; /* in elements; NULL for row-major */
  int32_t ndim;
  int32_t kind;         /* a traindiff_kind */
  int32_t device;       /* a traindiff_device */
  int32_t device_index; /* not needed: the driver tells the device from the address */
  /* The cudaStream_t that writes a CUDA tensor (cudaStreamLegacy for the default stream). With
   * NULL, all of the device's work is waited for. */
  void* stream;
} traindiff_tensor;

/* Nonzero if this process is being recorded. */
int traindiff_active(void);

/* The seed that the launcher chose for this rank, or `otherwise`. */
uint64_t traindiff_seed(uint64_t otherwise);

/* The value that the profile gives a switch such as "torch.deterministic", or NULL. */
const char* traindiff_switch(const char* name);

/* Has the tensor read at every step until it is forgotten. The description is copied; `data` must
 * stay valid. Registering a kind and name again replaces the earlier one. */
int traindiff_register(const traindiff_tensor* tensor);
int traindiff_forget(int32_t kind, const char* name);

/* Reads short-lived tensors, such as a batch, now. They belong to the step in progress. */
int traindiff_observe(const traindiff_tensor* tensors, size_t count);

/* Records step 0: the registered parameters and buffers before the first update. `traindiff
 * compare` may first overwrite them, so call it before the first forward pass. */
int traindiff_begin(void);

/* Ends a step. Call it after each update, before the gradients are cleared. */
int traindiff_step(double loss);

/* The same, for a loop that has no loss or observes it as a tensor. */
int traindiff_end_step(void);

/* Records the final state, marks the recording complete and forgets every registered tensor.
 * Another training may follow; it registers its own, and continues the count of steps. */
int traindiff_finish(void);

/* Adds a value of your own, such as an evaluation loss, to what is compared. The values of one name
 * are paired in the order in which they are logged. The tensor's kind is ignored. */
int traindiff_log(const traindiff_tensor* tensor);
int traindiff_log_scalar(const char* name, double value);

/* For adapters of frameworks. Nonzero under `traindiff compare`, which also wants to know:
 * - the first use of each parameter, in order: the ATen op, the parameter's place among its
 *   arguments, and whether it was transposed on the way;
 * - the ops that draw random numbers in the first forward pass, and the layer before them;
 * - each layer's output in that pass, observed as the activation "LAYER", and its input as
 *   "LAYER (input)", where LAYER is what its parameters' names start with. */
int traindiff_is_compared(void);
void traindiff_parameter_used(const char* name, const char* op, int position, int transposed);
void traindiff_random_op(const char* op, const char* after_layer);

/* Nonzero if the launcher has put the row-major value to start from into `data`. traindiff_begin
 * does that for registered tensors; an adapter that registers copies must do it for the originals.
 */
int traindiff_start_value(const char* name, void* data, size_t size);

/* For adapters of frameworks. Nonzero if the launcher wants to know which op varies in the step
 * that is about to begin; and the answer: one that gave two outputs for the same inputs. */
int traindiff_traces_step(void);
void traindiff_varying_op(const char* op, const char* module, int in_backward);

/* Marks the recording incomplete, for a program that cannot show all of its state. */
void traindiff_fail(const char* reason);

/* The reason for this thread's last TRAINDIFF_ERROR. */
const char* traindiff_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
