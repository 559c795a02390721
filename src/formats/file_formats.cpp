#include "formats/file_formats.hpp"

#include <fmt/core.h>

#include <array>

#include "formats/boosting/lightgbm.hpp"
#include "formats/boosting/xgboost.hpp"
#include "formats/flax.hpp"
#include "formats/gguf/gguf.hpp"
#include "formats/hash_list.hpp"
#include "formats/hdf5/hdf5.hpp"
#include "formats/not_a_checkpoint.hpp"
#include "formats/numpy/equinox.hpp"
#include "formats/numpy/npy.hpp"
#include "formats/onnx.hpp"
#include "formats/packing/compressed.hpp"
#include "formats/packing/tar.hpp"
#include "formats/pickle_file.hpp"
#include "formats/safetensors.hpp"
#include "formats/shards.hpp"
#include "formats/tensorflow/bundle.hpp"
#include "formats/torch/archive.hpp"
#include "formats/torch/exported.hpp"
#include "formats/torch/tar_save.hpp"

namespace traindiff::formats {
namespace {

template <bool (*kRecognises)(std::string_view)>
bool by_head(std::string_view head, const Source& /*file*/) {
  return kRecognises(head);
}

template <void (*kRead)(const SourcePtr&, CheckpointBuilder&)>
void whatever_its_name(const NamedFile& file, CheckpointBuilder& builder) {
  kRead(file.content, builder);
}

// A format that is a zip archive in itself.
struct ZipFormat {
  std::string_view name;
  bool (*recognises)(const ZipArchive& archive, const fs::path& name);
  void (*read)(const ZipArchive& archive, CheckpointBuilder& builder);
  bool is_read_within_value = true;  // as in FileFormat
};

template <bool (*kRecognises)(const ZipArchive&)>
bool by_members(const ZipArchive& archive, const fs::path& /*name*/) {
  return kRecognises(archive);
}

void read_torch_save(const ZipArchive& archive, CheckpointBuilder& builder) {
  read_torch_archive(archive, {}, builder);
}

constexpr auto kZipFormats = std::to_array<ZipFormat>({
    {"torch.save", by_members<is_torch_archive>, read_torch_save},
    {"torch.export", by_members<is_exported_program>, read_exported_program, false},
    {"Keras", by_members<is_keras_archive>, read_keras_archive},
    {"npz", is_npz, read_npz},
});

const ZipFormat* zip_format_of(const ZipArchive& archive, const fs::path& name) {
  for (const ZipFormat& format : kZipFormats) {
    if (format.recognises(archive, name)) return &format;
  }
  return nullptr;
}

void refuse_within_value(const NamedFile& file) {
  if (file.nesting.values_around() > 0) throw Error("it is a value of another checkpoint");
}

void read_zip(const NamedFile& file, CheckpointBuilder& builder) {
  const ZipArchive archive(file.content);
  const ZipFormat* format = zip_format_of(archive, file.name);
  if (format == nullptr || !format->is_read_within_value) refuse_within_value(file);
  if (format == nullptr) return read_archive(archive_of(file, members_of_zip(archive)), builder);
  builder.set_format(format->name);
  format->read(archive, builder);
}

void read_tar(const NamedFile& file, CheckpointBuilder& builder) {
  std::vector<Member> members = members_of_tar(file.content);
  if (!is_tar_save(members)) return read_archive(archive_of(file, std::move(members)), builder);
  builder.set_format("torch.save as tar");
  read_tar_save(members, builder);
}

void read_compressed(const NamedFile& file, CheckpointBuilder& builder) {
  builder.set_packed();
  read_content(uncompressed(file), builder);
}

// The more a test can be met by chance, the later it comes. A tar archive may start with anything.
constexpr auto kFormats = std::to_array<FileFormat>({
    {"tar", by_head<looks_like_tar>, read_tar, false, false},
    {"zip", by_head<looks_like_zip>, read_zip},
    {"npy", by_head<looks_like_npy>, whatever_its_name<read_npy>},
    {"GGUF", by_head<looks_like_gguf>, whatever_its_name<read_gguf>},
    {"HDF5", by_head<looks_like_hdf5>, whatever_its_name<read_hdf5>},
    {"TensorFlow", looks_like_tensor_bundle, read_tensor_bundle},
    {"safetensors", by_head<looks_like_safetensors>, whatever_its_name<read_safetensors>},
    {"Equinox", looks_like_equinox, whatever_its_name<read_equinox>, true, false},
    {"XGBoost", by_head<looks_like_xgboost>, whatever_its_name<read_xgboost>, false, false},
    {"XGBoost binary", by_head<looks_like_xgboost_binary>, whatever_its_name<read_xgboost_binary>,
     true, false},
    {"LightGBM", by_head<looks_like_lightgbm>, whatever_its_name<read_lightgbm>, true, false},
    {"shard index", looks_like_shard_index, whatever_its_name<read_shard_index>},
    {"compressed", by_head<looks_compressed>, read_compressed},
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

bool is_compressed(const Source& file) {
  // The first test spares most files the tests of all the formats.
  if (!looks_compressed(read_start(file, kHeadBytes))) return false;
  const FileFormat* format = format_of(file);
  return format != nullptr && format->read == read_compressed;
}

NamedFile uncompressed(NamedFile file) {
  // Enough for the formats whose marks lie far from their start.
  constexpr size_t kTellingBytes = size_t{1} << 20U;
  while (is_compressed(*file.content)) {
    const std::string_view tool = compression_of(*file.content);
    const SourcePtr start = memory_source(unpacked_start(file.content, kTellingBytes));
    // Damage is the better reason, and a small file shows it at once.
    const bool is_small = start->size() < kTellingBytes;
    if (is_small) file = unpacked_file(file);
    if (format_of(*start) == nullptr && !is_hash_list(*start)) {
      throw Error(fmt::format("once it is unpacked with {}, {}", tool,
                              why_not_a_checkpoint(read_start(*start, kHeadBytes))));
    }
    if (!is_small) file = unpacked_file(file);
  }
  return file;
}

std::optional<Archive> as_archive(const NamedFile& file) {
  const FileFormat* format = format_of(*file.content);
  if (format == nullptr) return std::nullopt;
  if (format->read == read_tar) {
    std::vector<Member> members = members_of_tar(file.content);
    if (!is_tar_save(members)) return archive_of(file, std::move(members));
  } else if (format->read == read_zip) {
    const ZipArchive archive(file.content);
    if (zip_format_of(archive, file.name) == nullptr)
      return archive_of(file, members_of_zip(archive));
  }
  return std::nullopt;
}

void read_content(const NamedFile& file, CheckpointBuilder& builder) {
  const Source& content = *file.content;
  const FileFormat* format = format_of(content);
  // This is the one format that is marked only at its end.
  if (file.name.extension() == ".index" && content.size() > 0 &&
      (format == nullptr || !format->has_magic) && read_start(content, 1).front() == '\0') {
    throw Error("it is truncated: the footer that ends a TensorFlow index is missing");
  }
  if (format == nullptr) throw Error(why_not_a_checkpoint(read_start(content, kHeadBytes)));
  if (!format->is_read_within_value) refuse_within_value(file);
  builder.set_format(format->name);
  format->read(file, builder);
}

void read_any_file(const fs::path& name, CheckpointBuilder& builder) {
  read_content({builder.open_part(name), name, builder.nesting()}, builder);
}

}  // namespace traindiff::formats
