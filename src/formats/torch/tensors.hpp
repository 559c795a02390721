#pragma once

#include "formats/python/walker.hpp"
#include "formats/torch/storage.hpp"

namespace traindiff::formats {

// The dense values of a pickled tensor of any kind. Throws Undecodable where it has none.
Array torch_array(const Value& tensor, const Storages& storages);

// The Walker's interpreter for tensors, parameters and bare storages. `storages` must outlive it.
Walker::Interpreter tensor_interpreter(const Storages& storages);

}  // namespace traindiff::formats
