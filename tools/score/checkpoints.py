"""Compares a published model, distilbert/distilgpt2, with copies of it in other formats."""

from __future__ import annotations

import json
import random
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

FLIPS = 20


def diff(a: Path, b: Path) -> Any:
    process = subprocess.run(["traindiff", "diff", "--json", "-", a, b], capture_output=True)
    return json.loads(process.stdout)


def show(label: str, met: bool) -> bool:
    print(f"{'ok    ' if met else 'MISSED'}  {label}", flush=True)
    return met


def write_copies(original: Path, weights: dict[str, Any], folder: Path) -> list[Path]:
    arrays = {name: tensor.numpy() for name, tensor in weights.items()}
    torch.save(weights, folder / "copy.pt")
    torch.save(weights, folder / "legacy.pth", _use_new_zipfile_serialization=False)
    np.savez(folder / "copy.npz", **arrays)
    with h5py.File(folder / "copy.h5", "w") as file:
        file.update(arrays)
    (folder / "copy.hashes").write_bytes(subprocess.check_output(["traindiff", "hash", original]))
    return sorted(folder.iterdir())


def finds_flipped_bit(
    original: Path, weights: dict[str, Any], copy: Path, chance: random.Random
) -> bool:
    name = chance.choice(sorted(weights))
    octets = weights[name].view(-1).view(torch.uint8)
    position, mask = chance.randrange(len(octets)), 1 << chance.randrange(8)
    octets[position] ^= mask
    torch.save(weights, copy)
    octets[position] ^= mask
    index = np.unravel_index(position // weights[name].itemsize, weights[name].shape)
    found = [
        (row["name"], row["mismatched"], row["worst"]["index"])
        for row in diff(original, copy)["differing"]
    ]
    return found == [(name, 1, list(index))]


def main() -> bool:
    original = Path(hf_hub_download("distilbert/distilgpt2", "model.safetensors"))
    weights = {name: tensor.clone() for name, tensor in load_file(original).items()}
    met = True
    with tempfile.TemporaryDirectory(prefix="traindiff-score-") as folder:
        for copy in write_copies(original, weights, Path(folder)):
            report = diff(original, copy)
            same = (report["verdict"], report["tensors"]) == ("identical", len(weights))
            met &= show(f"{copy.name}: {report['verdict']}, {report['tensors']} tensors", same)
        chance = random.Random(0)
        flipped = Path(folder) / "flipped.pt"
        found = sum(finds_flipped_bit(original, weights, flipped, chance) for _ in range(FLIPS))
    return show(f"{found} of {FLIPS} flipped bits found at their index", found == FLIPS) and met
