#pragma once

#include <hdf5.h>

#include <string>

#include "tensor/bytes.hpp"

namespace traindiff::formats::hdf5 {

// Throws an Error with the library's own account of its last failure.
[[noreturn]] void throw_library_error();

// Whether the last failure was that of a structure which the library found whole, and did not know.
// Only a file whose structures have checksums can tell that from damage.
bool has_met_newer_format();

template <typename Status>
Status checked(Status status) {
  if (status < 0) throw_library_error();
  return status;
}

// Owns an identifier of any kind.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { H5Idec_ref(id_); }

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

// Sets the library up so that a file can make it load no plugin, and adds the filters
// for LZF, Blosc and zstd.
void configure_library();

// Opens HDF5 data that is in memory, without a copy and without a lock on its file.
hid_t open_image(MutableBytes image);

}  // namespace traindiff::formats::hdf5
