#pragma once

#include "preload/journal_format.hpp"

namespace traindiff::preload {

// The file that execvp would run, with `folders` as its PATH.
bool find_program(const char* name, const char* folders, PathBuffer& found);

// What can see the changes that a program makes to files.
enum class Reach : uint8_t {
  kLibrary,  // this one
  kTracer,   // It is linked statically, or written in Go, which calls the kernel itself.
  kNothing,  // It has other privileges, or is built for another kind of machine.
};

Reach reach_of(const char* program);

}  // namespace traindiff::preload
