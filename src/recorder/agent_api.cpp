// The entry points of the Python agent (python/traindiff/core/recorder.py). They are exported but
// not public: the agent and this library always ship together.
#include <traindiff/traindiff.h>

#include "recorder/native_tensor.hpp"
#include "recorder/process_state.hpp"
#include "tensor/layout.hpp"

using namespace traindiff;
using namespace traindiff::recorder;

namespace {

int status_of(const Session& session) {
  return session.should_stop() ? TRAINDIFF_STOP : TRAINDIFF_OK;
}

}  // namespace

extern "C" {

int traindiff_agent_note(const char* json) {
  return with_recorder([&](ProcessState& state) {
    state.session.note(json);
    return TRAINDIFF_OK;
  });
}

// `world` is 0 where the framework does not know it.
int traindiff_agent_start(int rank, int world) {
  return with_recorder([&](ProcessState& state) {
    state.session.start_training(rank, world > 0 ? world : world_from_environment());
    return status_of(state.session);
  });
}

int traindiff_agent_start_passes(int rank, int cannot_train) {
  return with_recorder([&](ProcessState& state) {
    state.session.start_passes(rank, cannot_train != 0);
    return status_of(state.session);
  });
}

// For a forward pass that is no step. One that `is_unordered` belongs to no step either.
int traindiff_agent_add_outputs(const char* model, uint64_t digest, uint64_t example,
                                int is_unordered) {
  return with_recorder([&](ProcessState& state) {
    if (is_unordered != 0) {
      state.session.note(json_of(note::Outputs{model, std::to_string(digest)}));
    } else {
      state.session.add_evaluation(model, digest, example);
    }
    return TRAINDIFF_OK;
  });
}

int traindiff_agent_knows_dtype(const char* name) { return dtype_named(name) ? 1 : 0; }

// Returns the id.
int traindiff_agent_declare(const char* name, int kind, const char* dtype, const int64_t* shape,
                            int ndim, int bystander) {
  return with_recorder([&](ProcessState& state) {
    // Outputs are no kind of the public API.
    const bool is_output = kind == static_cast<int>(Kind::kOutput);
    Declaration declaration = checked_declaration(
        name, is_output ? static_cast<int>(Kind::kActivation) : kind, dtype, shape, ndim);
    if (is_output) declaration.kind = Kind::kOutput;
    declaration.bystander = bystander != 0;
    return static_cast<int>(state.session.declare(declaration));
  });
}

// `pairs` holds an id and an address for each tensor.
int traindiff_agent_observe(int phase, const uint64_t* pairs, size_t count) {
  return with_recorder([&](ProcessState& state) {
    std::vector<Observation> observations(count);
    for (size_t i = 0; i < count; ++i) {
      observations[i] = {static_cast<uint32_t>(pairs[2 * i]),
                         reinterpret_cast<const void*>(pairs[2 * i + 1])};
    }
    state.session.observe(static_cast<Phase>(phase), observations);
    return TRAINDIFF_OK;
  });
}

// Each piece is its address, and then its origin, its extent and its strides in bytes.
int traindiff_agent_observe_pieces(int phase, uint32_t id, const int64_t* words, size_t count) {
  return with_recorder([&](ProcessState& state) {
    const Declaration& tensor = state.session.declaration(id);
    const size_t axes = tensor.shape.size();
    std::vector<Tile> tiles;
    for (; tiles.size() < count; words += 1 + 3 * axes) {
      const auto field = [&](size_t i) {
        return Shape(words + 1 + i * axes, words + 1 + (i + 1) * axes);
      };
      const Shape extent = field(1);
      const Bytes bytes(reinterpret_cast<const std::byte*>(words[0]),
                        element_count(extent) * dtype_size(tensor.dtype));
      tiles.push_back({{field(0), extent}, borrowed_source(bytes), field(2)});
    }
    state.session.observe_pieces(
        static_cast<Phase>(phase), id,
        assembled(tensor.shape, dtype_size(tensor.dtype), std::move(tiles)));
    return TRAINDIFF_OK;
  });
}

int traindiff_agent_mark_frozen(uint32_t id) {
  return with_recorder([&](ProcessState& state) {
    state.session.mark_frozen(id);
    return TRAINDIFF_OK;
  });
}

int traindiff_agent_commit(int phase) {
  return with_recorder([&](ProcessState& state) {
    state.session.commit(static_cast<Phase>(phase));
    return status_of(state.session);
  });
}

int traindiff_agent_discard(int phase) {
  return with_recorder([&](ProcessState& state) {
    state.session.discard(static_cast<Phase>(phase));
    return TRAINDIFF_OK;
  });
}

// Half of a digest, for the agent's own questions, such as whether a tensor has changed.
uint64_t traindiff_agent_digest(const void* data, size_t size) noexcept {
  const Bytes bytes(static_cast<const std::byte*>(data), size);
  return digest_all({&bytes, 1}).front().low;
}

}  // extern "C"
