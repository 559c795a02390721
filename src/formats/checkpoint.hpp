#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "formats/support/named_file.hpp"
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
  // Of an archive, the files that are no checkpoints. `values_of` gives what they hold.
  std::vector<NamedFile> members;
  bool is_packed = false;  // it came out of a compressed file or an archive
  uint64_t unpacked_bytes = 0;
};

// Opens a file, recognised by its content, or the checkpoint that stands for a folder. A hash list
// gives tensors without values. Reads the headers and checks them against the files; nothing in a
// file is ever executed. Throws an Error that names the file and the cause.
Checkpoint open_checkpoint(const fs::path& path);

}  // namespace traindiff::formats
