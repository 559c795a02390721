#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "formats/values/plain_value.hpp"
#include "tensor/tensor.hpp"

namespace traindiff::formats {

// A value beside the tensors, such as an epoch or a learning rate.
struct Scalar {
  std::string name;
  std::string text;
};

// A tensor whose values cannot be had. While it takes part, nothing is "identical".
struct UnreadableTensor {
  std::string name;
  std::string reason;
};

// What a checkpoint holds, whatever its format. Names are unique among its tensors.
struct Checkpoint {
  std::string label;   // its path, for messages
  std::string format;  // such as "safetensors"
  std::vector<Tensor> tensors;
  // Arrays that the framework's own loader would not list, such as a module's non-persistent
  // buffers or an ONNX graph's constants.
  std::vector<Tensor> attributes;
  std::vector<Scalar> scalars;
  std::vector<UnreadableTensor> unreadable;
  std::vector<fs::path> files;
  // In place of scalars, from a hash list or a recording. `values_of` gives either.
  std::vector<PlainValue> values;
};

// Opens a file, recognised by its content, or the checkpoint that stands for a folder. A hash list
// gives tensors without values. Reads the headers and checks them against the files; nothing in a
// file is ever executed. Throws an Error that names the file and the cause.
Checkpoint open_checkpoint(const fs::path& path);

struct FoundCheckpoint {
  fs::path path;                // what open_checkpoint takes
  std::vector<fs::path> files;  // with shards, index and external data
};

// Every checkpoint below `folder`, in step order. A damaged one is listed, so that opening it says
// what is wrong; a file that holds no tensor is not.
std::vector<FoundCheckpoint> find_checkpoints(const fs::path& folder);

}  // namespace traindiff::formats
