#include <traindiff/traindiff.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "protocol/request_list.hpp"
#include "recorder/process_state.hpp"

using namespace traindiff;
using namespace traindiff::recorder;

namespace {

// A training that follows traindiff_finish continues the count, as one in another process would.
void continue_after_finish(ProcessState& state) {
  if (!state.may_continue) return;
  if (is_marked()) return state.session.skip("a second training inside one marked training");
  state.session = Session(state.session.folder());
  state.may_continue = state.begun = false;
}

void observe(ProcessState& state, Phase phase, const std::vector<NativeTensor>& tensors) {
  if (!state.session.is_training()) {
    state.session.note(json_of(note::Native()));
    state.session.start_training(rank_from_environment(), world_from_environment());
  }
  std::vector<std::vector<std::byte>> scratch(tensors.size());
  std::vector<Observation> observations;
  std::vector<uint32_t> device_ids;
  std::vector<cuda::DeviceArray> device_arrays;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Kind kind = tensors[i].declaration().kind;
    // Outside an update, the arrays for gradients and batches may hold anything.
    if (phase != Phase::kUpdate && kind < Kind::kParameter) continue;
    const uint32_t id = state.session.declare(tensors[i].declaration());
    if (tensors[i].is_on_device()) {
      device_ids.push_back(id);
      device_arrays.push_back(tensors[i].device_array());
    } else {
      observations.push_back({id, tensors[i].row_major(scratch[i])});
    }
  }
  state.session.observe(phase, observations);
  state.session.observe_on_device(phase, device_ids, device_arrays);
}

int take_snapshot(ProcessState& state, Phase phase) {
  if (!state.session.is_finished() && (phase == Phase::kFinal || !state.session.should_stop())) {
    observe(state, phase, state.registered);
    state.session.commit(phase);
  }
  state.begun = true;
  return state.session.should_stop() ? TRAINDIFF_STOP : TRAINDIFF_OK;
}

void take_start_values(ProcessState& state) {
  for (const NativeTensor& tensor : state.registered) {
    const Declaration& declared = tensor.declaration();
    if (declared.kind != Kind::kParameter && declared.kind != Kind::kBuffer) continue;
    std::vector<std::byte> value(declared.byte_size());
    if (state.session.start_values().read(declared.name, value)) tensor.overwrite(value);
  }
}

const traindiff_tensor& checked(const traindiff_tensor* tensor) {
  if (tensor == nullptr) throw Error("a tensor's description is NULL");
  return *tensor;
}

auto find_registered(ProcessState& state, Kind kind, const std::string& name) {
  return std::find_if(state.registered.begin(), state.registered.end(), [&](const auto& tensor) {
    return tensor.declaration().kind == kind && tensor.declaration().name == name;
  });
}

}  // namespace

int traindiff_active() {
  return with_recorder([](ProcessState& state) {
           return !state.session.is_finished() || state.may_continue ? 1 : 0;
         }) > 0;
}

uint64_t traindiff_seed(uint64_t otherwise) {
  const char* seed = std::getenv("TRAINDIFF_SEED");
  return seed == nullptr ? otherwise : std::strtoull(seed, nullptr, 10) + rank_from_environment();
}

const char* traindiff_switch(const char* name) {
  // "name=value" words, split once so that the values can be handed out.
  static const auto* const switches = [] {
    const char* text = std::getenv("TRAINDIFF_SWITCHES");
    auto* words = new std::string(text != nullptr ? text : "");
    std::replace(words->begin(), words->end(), ' ', '\0');
    words->insert(0, 1, '\0');
    return words;
  }();
  if (name == nullptr) return nullptr;
  const std::string wanted = '\0' + std::string(name) + '=';
  const size_t found = switches->find(wanted);
  return found == std::string::npos ? nullptr : switches->c_str() + found + wanted.size();
}

int traindiff_register(const traindiff_tensor* tensor) {
  return with_recorder([&](ProcessState& state) {
    NativeTensor added(checked(tensor));
    const auto known = find_registered(state, added.declaration().kind, added.declaration().name);
    if (known == state.registered.end()) {
      state.registered.push_back(std::move(added));
    } else {
      *known = std::move(added);
    }
    return TRAINDIFF_OK;
  });
}

int traindiff_forget(int32_t kind, const char* name) {
  return with_recorder([&](ProcessState& state) {
    const auto known = find_registered(state, static_cast<Kind>(kind), name != nullptr ? name : "");
    if (known != state.registered.end()) state.registered.erase(known);
    return TRAINDIFF_OK;
  });
}

int traindiff_observe(const traindiff_tensor* tensors, size_t count) {
  return with_recorder([&](ProcessState& state) {
    std::vector<NativeTensor> described;
    // Step by the caller's struct_size, which a later header may make larger than ours.
    for (const auto* next = reinterpret_cast<const char*>(tensors); described.size() < count;) {
      const traindiff_tensor& tensor = checked(reinterpret_cast<const traindiff_tensor*>(next));
      described.emplace_back(tensor);
      next += tensor.struct_size;
    }
    continue_after_finish(state);
    if (!state.session.should_stop()) observe(state, Phase::kUpdate, described);
    return TRAINDIFF_OK;
  });
}

int traindiff_begin() {
  return with_recorder([](ProcessState& state) {
    continue_after_finish(state);
    if (state.begun) return static_cast<int>(TRAINDIFF_OK);
    if (state.session.is_compared()) take_start_values(state);
    return take_snapshot(state, Phase::kInitial);
  });
}

int traindiff_step(double loss) {
  const traindiff_tensor tensor{.struct_size = sizeof tensor,
                                .name = "loss",
                                .dtype = "float64",
                                .data = &loss,
                                .kind = TRAINDIFF_LOSS};
  return with_recorder([&](ProcessState& state) {
    continue_after_finish(state);
    if (!state.session.should_stop()) observe(state, Phase::kUpdate, {NativeTensor(tensor)});
    return take_snapshot(state, Phase::kUpdate);
  });
}

int traindiff_end_step() {
  return with_recorder([](ProcessState& state) {
    continue_after_finish(state);
    return take_snapshot(state, Phase::kUpdate);
  });
}

int traindiff_finish() {
  return with_recorder([](ProcessState& state) {
    if (state.session.is_training() && !state.session.is_finished())
      state.may_continue = take_snapshot(state, Phase::kFinal) == TRAINDIFF_OK;
    state.registered.clear();
    return TRAINDIFF_OK;
  });
}

int traindiff_traces_step() {
  return with_recorder([](ProcessState& state) {
           const char* words = std::getenv(kRequestsVariable);
           return words != nullptr &&
                  RequestList(words).has(request::Ops{state.session.steps() + 1});
         }) > 0;
}

void traindiff_varying_op(const char* op, const char* module, int in_backward) {
  with_recorder([&](ProcessState& state) {
    state.session.note(json_of(note::VaryingOp{.op = op != nullptr ? op : "",
                                               .module = module != nullptr ? module : "",
                                               .backward = in_backward != 0,
                                               .step = state.session.steps() + 1}));
    return TRAINDIFF_OK;
  });
}

void traindiff_fail(const char* reason) {
  with_recorder([&](ProcessState& state) {
    state.may_continue = false;
    state.session.fail(reason != nullptr ? reason : "the program abandoned its recording");
    return TRAINDIFF_OK;
  });
}

const char* traindiff_last_error() { return last_recorder_error(); }
