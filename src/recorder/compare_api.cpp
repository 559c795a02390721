// The part of the C API that serves `traindiff compare`, and the values that programs log.
#include <traindiff/traindiff.h>

#include "base/error.hpp"
#include "recorder/process_state.hpp"

using namespace traindiff;
using namespace traindiff::recorder;

namespace {

void add_note(const auto& note) {
  with_recorder([&](ProcessState& state) {
    state.session.note(json_of(note));
    return TRAINDIFF_OK;
  });
}

const char* or_empty(const char* text) { return text != nullptr ? text : ""; }

int log_value(const traindiff_tensor* tensor, int uncommitted_steps) {
  return with_recorder([&](ProcessState& state) {
    if (tensor == nullptr) throw Error("a tensor's description is NULL");
    const NativeTensor value(*tensor);
    std::vector<std::byte> scratch;
    state.session.log_value(value.declaration(), value.row_major(scratch), uncommitted_steps);
    return TRAINDIFF_OK;
  });
}

}  // namespace

int traindiff_log(const traindiff_tensor* tensor) { return log_value(tensor, 0); }

int traindiff_log_scalar(const char* name, double value) {
  const traindiff_tensor tensor{
      .struct_size = sizeof tensor, .name = name, .dtype = "float64", .data = &value};
  return log_value(&tensor, 0);
}

int traindiff_is_compared() {
  return with_recorder([](ProcessState& state) { return state.session.is_compared() ? 1 : 0; }) > 0;
}

int traindiff_start_value(const char* name, void* data, size_t size) {
  return with_recorder([&](ProcessState& state) {
           const MutableBytes out(static_cast<std::byte*>(data), size);
           return state.session.start_values().read(or_empty(name), out) ? 1 : 0;
         }) > 0;
}

void traindiff_parameter_used(const char* name, const char* op, int position, int transposed) {
  add_note(note::Use{or_empty(name), or_empty(op), position, transposed != 0});
}

void traindiff_random_op(const char* op, const char* after_layer) {
  add_note(note::RandomOp{or_empty(op), or_empty(after_layer)});
}

extern "C" {

// The agent learns of some updates only when the next begins.
int traindiff_agent_log(const char* name, const char* dtype, void* data, const int64_t* shape,
                        int ndim, int uncommitted_steps) {
  const traindiff_tensor tensor{.struct_size = sizeof tensor,
                                .name = name,
                                .dtype = dtype,
                                .data = data,
                                .shape = shape,
                                .ndim = ndim};
  return log_value(&tensor, uncommitted_steps);
}

int traindiff_agent_has_start_value(const char* name) {
  return with_recorder([&](ProcessState& state) {
           return state.session.start_values().size_of(name) > 0 ? 1 : 0;
         }) > 0;
}

// Moves a row-major value as the launcher asks, and gives 1 if it has. With no `data`, it only says
// whether the launcher asks that of this tensor.
int traindiff_agent_jitter(const char* name, void* data, size_t size) {
  return with_recorder([&](ProcessState& state) {
           const std::optional<Jitter> jitter = state.session.start_values().jitter(name);
           if (!jitter || data == nullptr) return jitter ? 1 : 0;
           const MutableBytes value(static_cast<std::byte*>(data), size);
           if (digest_of_bytes(value) != jitter->digest) return 0;
           jitter->apply(value);
           return 1;
         }) > 0;
}

}  // extern "C"
