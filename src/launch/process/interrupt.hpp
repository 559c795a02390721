#pragma once

#include "base/error.hpp"

namespace traindiff::launch {

class Interrupted : public Error {
 public:
  explicit Interrupted(int signal);
  int signal() const { return signal_; }

 private:
  int signal_;
};

// From now on Ctrl-C, SIGTERM and SIGHUP are noted instead of fatal, so that the command's
// processes are ended and the report is written. A second one is fatal.
void catch_interrupts();

void throw_if_interrupted();

}  // namespace traindiff::launch
