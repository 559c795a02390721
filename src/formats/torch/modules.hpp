#pragma once

#include "formats/python/walker.hpp"
#include "formats/support/zip.hpp"

// Gives whole modules the names of their state_dict().
namespace traindiff::formats {

// The Walker's interpreter for a pickled nn.Module.
bool interpret_module(Walker& walker, const Name& name, const Value& value);

// The same for TorchScript, whose classes are declared in the archive below `root`.
Walker::Interpreter script_module_interpreter(const ZipArchive& archive, const std::string& root);

}  // namespace traindiff::formats
