#include "formats/hdf5/helper/library.hpp"

#include <blosc.h>
#include <zstd.h>

#include <utility>

#include "base/error.hpp"
#include "formats/support/decompress.hpp"

namespace traindiff::formats::hdf5 {
namespace {

constexpr H5Z_filter_t kLzfFilter = 32000;
constexpr H5Z_filter_t kBloscFilter = 32001;
constexpr H5Z_filter_t kZstdFilter = 32015;

// Runs of literal bytes alternate with copies of earlier output. Returns 0 if the data is corrupt.
size_t unpack_lzf(std::span<const uint8_t> in, std::span<uint8_t> out) {
  size_t made = 0;
  for (size_t at = 0; at < in.size();) {
    const size_t control = in[at++];
    size_t count = control < 32 ? control + 1 : (control >> 5U) + 2;
    if (control < 32) {
      if (count > in.size() - at || count > out.size() - made) return 0;
      for (; count > 0; --count) out[made++] = in[at++];
      continue;
    }
    if (count == 9 && at < in.size()) count += in[at++];
    if (at == in.size()) return 0;
    const size_t distance = ((control & 31U) << 8U) + in[at++] + 1;
    if (distance > made || count > out.size() - made) return 0;
    for (; count > 0; --count, ++made) out[made] = out[made - distance];
  }
  return made;
}

// The third setting is the size of a chunk.
size_t lzf_filter(unsigned flags, size_t setting_count, const unsigned* settings, size_t size,
                  size_t* capacity, void** buffer) {
  if ((flags & H5Z_FLAG_REVERSE) == 0 || setting_count < 3) return 0;
  void* out = H5allocate_memory(settings[2], false);
  if (out == nullptr) return 0;
  const size_t made =
      unpack_lzf({static_cast<uint8_t*>(*buffer), size}, {static_cast<uint8_t*>(out), settings[2]});
  H5free_memory(*buffer);
  *buffer = out;
  *capacity = settings[2];
  return made;
}

// Both codecs say how much a chunk unpacks to.
template <Codec kCodec>
size_t codec_filter(unsigned flags, size_t /*setting_count*/, const unsigned* /*settings*/,
                    size_t size, size_t* capacity, void** buffer) try {
  if ((flags & H5Z_FLAG_REVERSE) == 0) return 0;
  size_t made = 0;
  if (kCodec == Codec::kZstd) {
    made = ZSTD_getFrameContentSize(*buffer, size);
  } else if (blosc_cbuffer_validate(*buffer, size, &made) != 0) {
    return 0;
  }
  if (made == 0 || made > UINT32_MAX) return 0;
  const SourcePtr packed = borrowed_source({static_cast<std::byte*>(*buffer), size});
  const std::string chunk = read_start(*decompressed(packed, kCodec, made), made);
  void* out = H5allocate_memory(made, false);
  if (out == nullptr) return 0;
  H5free_memory(std::exchange(*buffer, std::memcpy(out, chunk.data(), made)));
  return *capacity = made;
} catch (const std::exception&) {
  return 0;
}

struct Failure {
  hid_t major = H5I_INVALID_HID;
  hid_t minor = H5I_INVALID_HID;
  std::string detail;
};

Failure innermost_failure() {
  Failure failure;
  const auto keep_innermost = [](unsigned depth, const H5E_error2_t* error, void* kept) -> herr_t {
    if (depth == 0) {
      *static_cast<Failure*>(kept) = {error->maj_num, error->min_num,
                                      error->desc != nullptr ? error->desc : ""};
    }
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &failure);
  return failure;
}

}  // namespace

void throw_library_error() {
  throw Error("its HDF5 data is truncated or corrupt (" + innermost_failure().detail + ")");
}

bool has_met_newer_format() {
  const Failure failure = innermost_failure();
  return (failure.major == H5E_OHDR || failure.major == H5E_DATATYPE) &&
         (failure.minor == H5E_CANTLOAD || failure.minor == H5E_VERSION ||
          failure.minor == H5E_UNSUPPORTED);
}

void configure_library() {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  checked(H5PLset_loading_state(0));
  const auto add_filter = [](H5Z_filter_t id, const char* name, H5Z_func_t unpack) {
    const H5Z_class2_t filter = {H5Z_CLASS_T_VERS, id, 0, 1, name, nullptr, nullptr, unpack};
    checked(H5Zregister(&filter));
  };
  add_filter(kLzfFilter, "lzf", lzf_filter);
  add_filter(kBloscFilter, "blosc", codec_filter<Codec::kBlosc>);
  add_filter(kZstdFilter, "zstd", codec_filter<Codec::kZstd>);
}

hid_t open_image(MutableBytes image) {
  // The library asks for a buffer and copies the image into it; it gets the image itself.
  H5FD_file_image_callbacks_t callbacks{};
  callbacks.udata = image.data();
  callbacks.image_malloc = [](size_t, H5FD_file_image_op_t, void* data) { return data; };
  callbacks.image_memcpy = [](void* to, const void*, size_t, H5FD_file_image_op_t, void*) {
    return to;
  };
  callbacks.image_free = [](void*, H5FD_file_image_op_t, void*) -> herr_t { return 0; };
  callbacks.udata_copy = [](void* data) { return data; };
  callbacks.udata_free = [](void*) -> herr_t { return 0; };
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_fapl_core(access, 1, false));
  checked(H5Pset_file_image_callbacks(access, &callbacks));
  checked(H5Pset_file_image(access, image.data(), image.size()));
  // Room for a row of chunks, so that reading by rows decompresses each chunk once.
  checked(H5Pset_cache(access, 0, 10007, size_t{64} << 20U, 1.0));
  // The library insists on a name that is not a file's.
  return H5Fopen("/dev/null/image", H5F_ACC_RDONLY, access);
}

}  // namespace traindiff::formats::hdf5
