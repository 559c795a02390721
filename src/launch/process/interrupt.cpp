#include "launch/process/interrupt.hpp"

#include <csignal>
#include <cstring>

namespace traindiff::launch {
namespace {

volatile std::sig_atomic_t received = 0;

}  // namespace

Interrupted::Interrupted(int signal)
    : Error(std::string("interrupted (") + ::strsignal(signal) + "); the command was stopped"),
      signal_(signal) {}

void catch_interrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action {};
    ::sigaction(signal, nullptr, &action);
    if (signal == SIGHUP && action.sa_handler == SIG_IGN) continue;  // as under nohup
    action.sa_handler = [](int number) { received = number; };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    ::sigaction(signal, &action, nullptr);
  }
}

void throw_if_interrupted() {
  if (received != 0) throw Interrupted(received);
}

}  // namespace traindiff::launch
