"""Writes the files that the benchmarks compare: `_checkpoint_files.py KIND FOLDER`.

It is a process of its own, because a child's peak memory starts at that of its parent.
"""

from __future__ import annotations

import json
import shutil
import struct
import sys
from pathlib import Path

import torch
from safetensors.torch import save_file

GIB = 1 << 30
LAYERS = 64
SMALLER = {"small": GIB // 4, "tiny": GIB // 16}


def write_models(folder: Path, container: str, dtype: torch.dtype, size: int = GIB) -> None:
    """`size` bytes each: `a`, a copy of it, and `moved`, in which every value is another."""
    save = save_file if container == "safetensors" else torch.save
    torch.manual_seed(0)
    shape = (size // LAYERS // dtype.itemsize // 2048, 2048)
    base = torch.randn(shape) * 0.02
    model = {f"layers.{i}.weight": (base * (1 + i / LAYERS)).to(dtype) for i in range(LAYERS)}
    save(model, folder / "a")
    shutil.copyfile(folder / "a", folder / "copy")
    bits = torch.int32 if dtype == torch.float32 else torch.int16
    steps = torch.randint(1, 9, shape, dtype=bits)
    for index, weight in enumerate(model.values()):
        weight.view(bits).add_(steps.roll(index, 0))
    save(model, folder / "moved")


def write_many(folder: Path, container: str) -> None:
    save = save_file if container == "safetensors" else torch.save
    for name, shift in (("a", 0), ("copy", 0), ("moved", 1)):
        values = torch.arange(16.0) + shift
        save({f"blocks.{i}.weight": values + i for i in range(100_000)}, folder / name)


def write_huge_safetensors(folder: Path) -> None:
    """One tensor of 10 GiB, as a file with holes; `moved` differs in its last byte."""
    entry = {"dtype": "F32", "shape": [10 * GIB // 4], "data_offsets": [0, 10 * GIB]}
    header = json.dumps({"weight": entry}).encode()
    for name, last in (("a", b"\0"), ("moved", b"\1")):
        with open(folder / name, "wb") as file:
            file.write(struct.pack("<Q", len(header)) + header)
            file.seek(10 * GIB - 1, 1)
            file.write(last)


def write_huge_torch(folder: Path) -> None:
    """A tensor past 4 GiB, and after it a small one in which `moved` differs."""
    model = {"large": torch.empty(17 * GIB // 16), "small": torch.zeros(4)}
    torch.save(model, folder / "a")
    model["small"][3] = 1
    torch.save(model, folder / "moved")


def main(kind: str, folder: Path) -> None:
    container, content = kind.split()
    if content == "many":
        write_many(folder, container)
    elif content == "huge":
        (write_huge_safetensors if container == "safetensors" else write_huge_torch)(folder)
    elif content in SMALLER:
        write_models(folder, container, torch.float32, SMALLER[content])
    else:
        write_models(folder, container, getattr(torch, content))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
