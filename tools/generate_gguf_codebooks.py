"""Prints src/formats/gguf/codebooks.hpp, from the codebooks that the gguf package decodes with."""

from __future__ import annotations

import textwrap
from typing import Any

from gguf import quants

HEADER = """\
// Made by tools/generate_gguf_codebooks.py. These constants are a part of the GGUF format, as
// defined by the ggml authors (MIT licence). An entry holds the levels of 8 elements in 2 bits
// each, or of 4 elements in 3 bits each, the first element lowest.
#pragma once

#include <array>
#include <cstdint>

namespace traindiff::formats {

// clang-format off"""
FOOTER = """\
// clang-format on

}  // namespace traindiff::formats"""


def table(name: str, scheme: Any) -> str:
    scheme.init_grid()
    width = (len(scheme.grid_map) - 1).bit_length()
    entries = [
        sum(scheme.grid_map.index(level) << (width * i) for i, level in enumerate(row))
        for row in scheme.grid.reshape(scheme.grid_shape).tolist()
    ]
    numbers = textwrap.indent(textwrap.fill(", ".join(map(str, entries)), 96), "    ")
    return f"inline constexpr std::array<uint16_t, {len(entries)}> {name} = {{\n{numbers}}};"


if __name__ == "__main__":
    print(HEADER)
    print(table("kIq1Codebook", quants.IQ1_S))
    print(table("kIq2XxsCodebook", quants.IQ2_XXS))
    print(table("kIq2XsCodebook", quants.IQ2_XS))
    print(table("kIq2SCodebook", quants.IQ2_S))
    print(table("kIq3XxsCodebook", quants.IQ3_XXS))
    print(table("kIq3SCodebook", quants.IQ3_S))
    print(FOOTER)
