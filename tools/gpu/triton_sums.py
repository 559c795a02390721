"""A Triton kernel whose configurations are about as fast, and add in different orders."""

from typing import Any

import torch
import triton
import triton.language as tl


def row_sums(values: tl.tensor, sums: tl.tensor, width: tl.constexpr, block: tl.constexpr) -> None:
    row = tl.program_id(0)
    partial = tl.zeros([block], tl.float32)
    for start in range(0, width, block):
        partial += tl.load(values + row * width + start + tl.arange(0, block))
    tl.store(sums + row, tl.sum(partial, 0))


_configurations = [triton.Config({"block": size}) for size in (256, 512, 1024)]
_tuned = triton.autotune(_configurations, key=["width"])(triton.jit(row_sums))


def sums_of_rows(values: Any) -> Any:
    sums = torch.zeros(len(values))
    _tuned[(len(values),)](values, sums, values.shape[1])
    return sums
