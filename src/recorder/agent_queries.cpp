// What the Python agent asks about the recorder's state. Like agent_api.cpp, it is not public.
#include "recorder/process_state.hpp"

using namespace traindiff;
using namespace traindiff::recorder;

extern "C" int traindiff_agent_thins_step() {
  return with_recorder([](ProcessState& state) { return state.session.thins_step() ? 1 : 0; }) > 0;
}

// The steps of the process's lane so far, or -1 unless the launcher takes passes for steps.
extern "C" int traindiff_agent_passes_as_steps() {
  return with_recorder([](ProcessState& state) {
    return state.session.plan().passes_are_steps ? static_cast<int>(state.session.steps()) : -1;
  });
}

extern "C" int traindiff_agent_has_step_limit() {
  return with_recorder(
             [](ProcessState& state) { return state.session.plan().step_limit ? 1 : 0; }) > 0;
}

extern "C" int traindiff_agent_is_marked() { return is_marked() ? 1 : 0; }
