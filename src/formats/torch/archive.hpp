#pragma once

#include "formats/support/builder.hpp"
#include "formats/support/zip.hpp"

// The zip archives of torch.save, torch.jit.save and LibTorch's torch::save.
namespace traindiff::formats {

// The folder that holds every member, with its slash, if PyTorch's own writer made the archive.
std::optional<std::string> root_of_records(const ZipArchive& archive);

bool is_torch_archive(const ZipArchive& archive);
void read_torch_archive(const ZipArchive& archive, const Name& name, CheckpointBuilder& builder);

// The values of an archive that holds one bare tensor.
Array read_archived_tensor(const ZipArchive& archive);

}  // namespace traindiff::formats
