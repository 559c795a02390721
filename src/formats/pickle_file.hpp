#pragma once

#include "formats/support/builder.hpp"
#include "formats/support/cursor.hpp"

// Plain pickles, and the torch.save files from before version 1.6, which start with one.
namespace traindiff::formats {

bool looks_like_pickle(std::string_view head);
void read_pickle_file(const SourcePtr& file, CheckpointBuilder& builder);

void read_one_pickle(Cursor& cursor, const Name& name, CheckpointBuilder& builder);

}  // namespace traindiff::formats
