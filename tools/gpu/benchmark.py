"""Times device digests beside a device copy and `torch.hash_tensor`. Needs the agent.

Each figure is the median wall time of whole calls, waiting included, as gigabytes of tensor a
second. A copy moves each byte twice.
"""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from traindiff.core import gpu
from traindiff.frameworks.pytorch import cuda

TARGET = 0.7
REPEATS = 15


def rate(size: int, work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(REPEATS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return size / statistics.median(seconds) / 1e9


def rated_bandwidth() -> float:
    """0 where this PyTorch does not tell."""
    device = torch.cuda.get_device_properties(0)
    kilohertz, bits = (getattr(device, n, 0) for n in ("memory_clock_rate", "memory_bus_width"))
    return 2 * kilohertz * 1e3 * bits / 8 / 1e9


def rates(group: list[Any]) -> tuple[float, float, float]:
    size = sum(tensor.numel() * tensor.element_size() for tensor in group)
    descriptions = [cuda.describe(tensor) for tensor in group]
    digest = rate(size, lambda: gpu.digests(descriptions))
    targets = [torch.empty_like(tensor) for tensor in group]
    copy = rate(size, lambda: torch._foreach_copy_(targets, group))
    del targets[:]
    if not hasattr(torch, "hash_tensor"):
        return digest, copy, float("nan")
    return digest, copy, rate(size, lambda: [torch.hash_tensor(tensor) for tensor in group])


def main() -> int:
    mebibytes = min(8192, torch.cuda.mem_get_info()[0] // 6 >> 20)
    values = torch.rand(mebibytes << 18, device="cuda")
    shapes = {
        f"one tensor of {mebibytes} MiB": [values],
        "the same in tensors of 4 MiB": list(values.split(1 << 20)),
        "4,096 tensors of 4 KiB": list(values[: 1 << 22].split(1 << 10)),
        "aligned to 4 bytes only": [values[1:]],
        "transposed, 256 MiB": [values[: 1 << 26].reshape(-1, 1 << 12).T],
    }
    measured = {name: rates(group) for name, group in shapes.items()}
    digest, copy, _ = next(iter(measured.values()))
    bandwidth = rated_bandwidth() or 2 * copy
    source = "rated" if rated_bandwidth() else "reached by a copy"
    print(f"{torch.cuda.get_device_name(0)}: {bandwidth:.0f} GB/s {source}")
    print(f"{'GB/s':32}{'digest':>10}{'copy':>10}{'hash_tensor':>13}{'of bandwidth':>14}")
    for name, (ours, copied, theirs) in measured.items():
        print(f"{name:32}{ours:10.1f}{copied:10.1f}{theirs:13.1f}{ours / bandwidth:14.0%}")
    return 0 if digest >= TARGET * bandwidth else 1


if __name__ == "__main__":
    sys.exit(main())
