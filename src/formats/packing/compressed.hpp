#pragma once

#include <array>
#include <string>
#include <string_view>

#include "formats/support/named_file.hpp"

// Whole files as gzip, zstd, xz, bzip2, lz4 and joblib compress them.
namespace traindiff::formats {

inline constexpr std::array<std::string_view, 8> kCompressionSuffixes = {
    ".gz", ".zst", ".xz", ".bz2", ".lz4", ".zstd", ".lzma", ".z"};

// "model.pt" for "model.pt.gz".
fs::path without_compression_suffix(fs::path name);

bool looks_compressed(std::string_view head);

// The rest take only a file that looks compressed.

// Such as "gzip".
std::string_view compression_of(const Source& file);

// The first `most` bytes that the file holds; fewer if it ends or is damaged before that.
std::string unpacked_start(const SourcePtr& file, size_t most);

// All that it holds, to be read in any order. Throws an Error if it is damaged or past a limit.
NamedFile unpacked_file(const NamedFile& file);

}  // namespace traindiff::formats
