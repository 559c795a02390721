#pragma once

#include "formats/hdf5/channel.hpp"
#include "formats/hdf5/helper/library.hpp"
#include "tensor/dtype.hpp"

namespace traindiff::formats::hdf5 {

// Sends a message for every dataset and attribute in the file.
void send_listing(hid_t file, const Channel& channel);

Shape shape_of_space(hid_t space);

}  // namespace traindiff::formats::hdf5
