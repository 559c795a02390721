"""Times `diff` on packed checkpoints, beside the time in which their own tool unpacks them."""

from __future__ import annotations

import subprocess
from pathlib import Path
from typing import NamedTuple

from bench._commands import MOST_MIB, Job, files, measure, show

MOST_RATIO = 1.2
ROUNDS = 5


class Packing(NamedTuple):
    size: str  # The slow codecs get a smaller model.
    pack: str  # shell commands on the file {}
    unpack: str


def stream(size: str, tool: str) -> Packing:
    return Packing(size, f"{tool} -c {{0}} > {{0}}.packed", f"{tool} -dc {{0}}.packed > out/{{0}}")


PACKINGS = {
    "gzip": stream("small", "gzip"),
    "xz": stream("tiny", "xz"),
    "bzip2": stream("tiny", "bzip2"),
    "zstd": stream("float32", "zstd"),
    "lz4": stream("float32", "lz4"),
    "tar": Packing("float32", "tar -cf {0}.packed {0}", "tar -xf {}.packed -C out"),
    "tar.gz": Packing("small", "tar -czf {0}.packed {0}", "tar -xzf {}.packed -C out"),
    "zip": Packing("small", "zip -q {0}.packed {0}", "unzip -q {}.packed -d out"),
}


def against_tool(name: str, packing: Packing, folder: Path) -> bool:
    packers = [
        subprocess.Popen(packing.pack.format(file), shell=True, cwd=folder)
        for file in ("a", "moved")
    ]
    if {packer.wait() for packer in packers} != {0}:
        raise RuntimeError(f"{name} cannot pack the files")
    (folder / "out").mkdir(exist_ok=True)
    first, second = (packing.unpack.format(file) for file in ("a", "moved"))
    # Against two packed files, the tool unpacks both at the same time.
    jobs = {
        "against its bare": (
            Job("traindiff diff a.packed copy"),
            Job(f"sh -c '{first}'", 0, "out"),
        ),
        "two that differ": (
            Job("traindiff diff a.packed moved.packed", status=1),
            Job(f"sh -c '{first} & {second} && wait $!'", 0, "out"),
        ),
    }
    costs = measure([job for pair in jobs.values() for job in pair], folder, ROUNDS)
    mib = (folder / "a").stat().st_size >> 20
    met = True
    for label, (job, tool) in jobs.items():
        ratio = costs[job].seconds / costs[tool].seconds
        remark = f"{ratio:.2f}x its tool at {costs[tool].seconds:.3f} s (at most {MOST_RATIO}x)"
        is_met = ratio <= MOST_RATIO and costs[job].mib < MOST_MIB
        met &= show(f"{name}, {mib} MiB", label, costs[job], remark, is_met)
    for packed in folder.glob("*.packed"):
        packed.unlink()
    return met


def main() -> bool:
    met = True
    for size in dict.fromkeys(packing.size for packing in PACKINGS.values()):
        with files(f"torch.save {size}") as folder:
            for name, packing in PACKINGS.items():
                if packing.size == size:
                    met &= against_tool(name, packing, folder)
    return met
