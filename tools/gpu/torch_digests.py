"""Holds the digests of PyTorch's CUDA tensors to those of their copies. Needs the agent."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

import torch
from traindiff.frameworks.pytorch import cuda, tensors

MOST_HELD = 8 << 20  # the workspace, and the kernel's code


def noise(size: int) -> Any:
    return torch.randint(256, (size,), dtype=torch.uint8, device="cuda")


def cases() -> Iterator[tuple[str, list[Any]]]:
    pool = noise(1 << 24)
    sizes = [*range(1100), 16383, 16384, 16385, 100_000]
    yield "every length and alignment", [pool[at : at + n] for at in range(16) for n in sizes]
    for dtype in (torch.int8, torch.bfloat16, torch.float32, torch.float64, torch.complex128):
        block = pool.view(dtype)[: 8 * 16 * 33 * 35].reshape(8, 16, 33, 35)
        last = block.permute(0, 2, 3, 1)
        views = [
            block,
            last,
            block[1:, ::2, :, 3:],
            block[0, 0, :1].expand(9, 35),
            block[0, 0, 0, 1],
        ]
        yield f"views of {dtype}", views
    if torch.cuda.mem_get_info()[0] > 6 << 30:
        yield "more than one launch holds", [noise(1 << 20).repeat(2100)[16:]]


def is_ordered_after_its_stream() -> bool:
    with torch.cuda.stream(torch.cuda.Stream()):
        values = torch.zeros(1 << 26, device="cuda")
        for _ in range(200):
            values += 1
        found = tensors.fingerprint(values)
    return found == tensors.fingerprint(torch.full((1 << 26,), 200.0))


def main() -> int:
    first = noise(1)
    torch.cuda.synchronize()
    free = torch.cuda.mem_get_info()[0]
    tensors.fingerprint(first)
    held = free - torch.cuda.mem_get_info()[0]
    results = {
        "the recorder reads the device": cuda.is_readable(first),
        f"it holds {held >> 10} KiB there": held <= MOST_HELD,
        "it waits for the tensor's stream": is_ordered_after_its_stream(),
    }
    for name, group in cases():
        results[name] = tensors.fingerprints(group) == tensors.fingerprints(
            [t.cpu() for t in group]
        )
    for name, holds in results.items():
        print("ok    " if holds else "WRONG ", name)
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
