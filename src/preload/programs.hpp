#pragma once

#include "preload/journal_format.hpp"

namespace traindiff::preload {

// The file that execvp would run, with `folders` as its PATH.
bool find_program(const char* name, const char* folders, PathBuffer& found);

// What can see the changes that a program makes to files.
enum class Reach : uint8_t {
  kLibrary,  // this one
  kTracer,   // It is linked statically, or written in Go or Rust, which call the kernel themselves.
  kNothing,  // It has other privileges, or is built for another kind of machine.
};

Reach reach_of(const char* program);

// Much code in Rust calls the kernel itself for some things, as for renaming a temporary file.
bool is_built_by_rust(const char* binary);

}  // namespace traindiff::preload
