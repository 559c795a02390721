#include "formats/file_formats.hpp"

#include <array>

#include "formats/flax.hpp"
#include "formats/gguf/gguf.hpp"
#include "formats/hdf5/hdf5.hpp"
#include "formats/not_a_checkpoint.hpp"
#include "formats/numpy/npy.hpp"
#include "formats/onnx.hpp"
#include "formats/pickle_file.hpp"
#include "formats/safetensors.hpp"
#include "formats/shards.hpp"
#include "formats/support/decompress.hpp"
#include "formats/support/zip.hpp"
#include "formats/tensorflow/bundle.hpp"
#include "formats/torch/archive.hpp"

namespace traindiff::formats {
namespace {

constexpr size_t kHeadBytes = 4096;

template <bool (*kRecognises)(std::string_view)>
bool by_head(std::string_view head, const Source& /*file*/) {
  return kRecognises(head);
}

template <void (*kRead)(const SourcePtr&, CheckpointBuilder&)>
void whatever_its_name(const SourcePtr& file, const fs::path& /*name*/,
                       CheckpointBuilder& builder) {
  kRead(file, builder);
}

void read_zip(const SourcePtr& file, CheckpointBuilder& builder) {
  const ZipArchive archive(file);
  if (is_torch_archive(archive)) {
    builder.set_format("torch.save");
    return read_torch_archive(archive, {}, builder);
  }
  if (is_keras_archive(archive)) {
    builder.set_format("Keras");
    return read_keras_archive(archive, builder);
  }
  if (is_npz(archive)) {
    builder.set_format("npz");
    return read_npz(archive, builder);
  }
  throw Error(
      "it is a zip archive, but not one of torch.save, NumPy or Keras; if a checkpoint is inside, "
      "unzip it first");
}

// As joblib compresses its pickles. It leaves every other packed file to be unpacked by its owner.
bool is_packed_pickle(std::string_view head, const Source& /*file*/) {
  return looks_like_packed(head) && looks_like_pickle(unpacked_start(head));
}

void read_packed_pickle(const SourcePtr& file, CheckpointBuilder& builder) {
  read_pickle_file(unpacked_file(file), builder);
}

// The more a test can be met by chance, the later it comes.
constexpr auto kFormats = std::to_array<FileFormat>({
    {"zip", by_head<looks_like_zip>, whatever_its_name<read_zip>},
    {"npy", by_head<looks_like_npy>, whatever_its_name<read_npy>},
    {"GGUF", by_head<looks_like_gguf>, whatever_its_name<read_gguf>},
    {"HDF5", by_head<looks_like_hdf5>, whatever_its_name<read_hdf5>},
    {"TensorFlow", looks_like_tensor_bundle, read_tensor_bundle},
    {"safetensors", by_head<looks_like_safetensors>, whatever_its_name<read_safetensors>},
    {"shard index", looks_like_shard_index, whatever_its_name<read_shard_index>},
    {"pickle", is_packed_pickle, whatever_its_name<read_packed_pickle>},
    {"pickle", by_head<looks_like_pickle>, whatever_its_name<read_pickle_file>, false},
    {"ONNX", by_head<looks_like_onnx>, whatever_its_name<read_onnx>, false},
    {"Flax msgpack", by_head<looks_like_flax>, whatever_its_name<read_flax>, false},
});

}  // namespace

const FileFormat* format_of(const Source& file) {
  const std::string head = read_start(file, kHeadBytes);
  for (const FileFormat& format : kFormats) {
    if (format.recognises(head, file)) return &format;
  }
  return nullptr;
}

void read_any_file(const fs::path& name, CheckpointBuilder& builder) {
  const SourcePtr file = builder.open_part(name);
  const FileFormat* format = format_of(*file);
  // This is the one format that is marked only at its end.
  if (name.extension() == ".index" && file->size() > 0 &&
      (format == nullptr || !format->has_magic) && read_start(*file, 1).front() == '\0') {
    throw Error("it is truncated: the footer that ends a TensorFlow index is missing");
  }
  if (format == nullptr) throw Error(why_not_a_checkpoint(read_start(*file, kHeadBytes)));
  builder.set_format(format->name);
  format->read(file, name, builder);
}

}  // namespace traindiff::formats
