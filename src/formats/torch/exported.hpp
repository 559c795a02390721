#pragma once

#include "formats/support/builder.hpp"
#include "formats/support/zip.hpp"

// The .pt2 archives of torch.export.save. The tensors have the names of the model's state_dict().
namespace traindiff::formats {

bool is_exported_program(const ZipArchive& archive);
void read_exported_program(const ZipArchive& archive, CheckpointBuilder& builder);

}  // namespace traindiff::formats
