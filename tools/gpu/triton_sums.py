"""A Triton kernel whose configurations are about as fast, and add in different orders."""

from typing import Any

import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({"block": size}) for size in (256, 512, 1024)], key=["width"])
@triton.jit
def row_sums(values: tl.tensor, sums: tl.tensor, width: tl.constexpr, block: tl.constexpr) -> None:
    row = tl.program_id(0)
    partial = tl.zeros([block], tl.float32)
    for start in range(0, width, block):
        partial += tl.load(values + row * width + start + tl.arange(0, block))
    tl.store(sums + row, tl.sum(partial, 0))


def sums_of_rows(values: Any) -> Any:
    sums = torch.zeros(len(values))
    row_sums[(len(values),)](values, sums, values.shape[1])
    return sums
