#pragma once

#include "formats/support/builder.hpp"
#include "formats/support/member_tree.hpp"
#include "formats/support/zip.hpp"

// Tar and zip archives of any files, such as .nemo and the zips of stable-baselines3.
namespace traindiff::formats {

inline constexpr std::string_view kArchiveFormat = "archive";

// An archive, seen as a folder that has the file's name.
struct Archive {
  TreePtr tree;
  fs::path root;

  // The folder that holds everything, as "run" does after `tar -cf run.tar run`; or else the root.
  fs::path top() const;
};

// Unpacks those of the members that are compressed.
Archive archive_of(const NamedFile& file, std::vector<Member> members);

std::vector<Member> members_of_zip(const ZipArchive& zip);

// Reads the whole as one checkpoint. The tensors of a sole checkpoint in it keep their names, and
// those of several get their member's name in front.
void read_archive(const Archive& archive, CheckpointBuilder& builder);

}  // namespace traindiff::formats
