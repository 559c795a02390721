#pragma once

#include <hdf5.h>

#include <string>

#include "tensor/bytes.hpp"

namespace traindiff::formats::hdf5 {

// Throws an Error with the library's own account of its last failure.
[[noreturn]] void throw_library_error();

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

// Sets the library up so that a file can make it load no plugin, and adds h5py's LZF filter.
void configure_library();

// Opens HDF5 data that is in memory, without a copy and without a lock on its file.
hid_t open_image(MutableBytes image);

}  // namespace traindiff::formats::hdf5
