// What the Python agent asks about the recorder's state. Like agent_api.cpp, it is not public.
#include "recorder/process_state.hpp"

using namespace traindiff;
using namespace traindiff::recorder;

extern "C" int traindiff_agent_thins_step() {
  return with_recorder([](ProcessState& state) { return state.session.thins_step() ? 1 : 0; }) > 0;
}

extern "C" int traindiff_agent_is_marked() { return is_marked() ? 1 : 0; }
