"""Times `diff` beside a bare memcmp and `hash` beside `xxhsum`, on cached files."""

from __future__ import annotations

import subprocess
from pathlib import Path

from bench._commands import MOST_MIB, Job, files, measure, run, show

CONTAINERS = ("safetensors", "torch.save")
ROUNDS = 15
MOST_SECONDS_FOR_MANY = 2.0
MOST_MIB_FOR_MANY = 200

EQUAL = Job("traindiff diff a copy")
MOVED = Job("traindiff diff a moved", status=1)
HASH = Job("traindiff hash a")
BARE = Job("./memcmp a copy")
XXHSUM = Job("xxhsum -q -H2 a")
# Each job, its peer, and the most that it may take of the peer's time.
TARGETS = {
    "diff, equal": (EQUAL, BARE, 1.1),
    "diff, all differ": (MOVED, BARE, 1.3),
    "hash": (HASH, XXHSUM, 0.67),
}
# The size of the pages in which Linux caches a file follows that of the writes which made it.
WRITES = {"large pages": "16M", "small pages": "4k"}


def against_peers(kind: str) -> bool:
    met = True
    with files(kind) as folder:
        source = Path(__file__).with_name("_bare_compare.c")
        subprocess.run(["cc", "-O2", "-pthread", source, "-o", folder / "memcmp"], check=True)
        for pages, size in WRITES.items():
            for name in ("a", "copy", "moved"):
                run(Job(f"dd if={name} of=again bs={size} status=none"), folder)
                (folder / "again").replace(folder / name)
            costs = measure([BARE, EQUAL, MOVED, XXHSUM, HASH], folder, ROUNDS)
            for label, (job, peer, most) in TARGETS.items():
                ratio = costs[job].seconds / costs[peer].seconds
                name = Path(peer.command.split()[0]).name
                remark = f"{pages}: {ratio:.2f}x {name} at {costs[peer].seconds:.3f} s"
                is_met = ratio <= most and costs[job].mib < MOST_MIB
                met &= show(kind, label, costs[job], f"{remark} (at most {most}x)", is_met)
    return met


def many_tensors(kind: str) -> bool:
    with files(kind) as folder:
        costs = measure([EQUAL, MOVED, HASH], folder, 3)
    remark = f"100,000 tensors (under {MOST_SECONDS_FOR_MANY:.0f} s and {MOST_MIB_FOR_MANY} MiB)"
    met = True
    for label, (job, _, _) in TARGETS.items():
        is_met = costs[job].seconds < MOST_SECONDS_FOR_MANY and costs[job].mib < MOST_MIB_FOR_MANY
        met &= show(kind, label, costs[job], remark, is_met)
    return met


def huge_files(kind: str) -> bool:
    met = True
    with files(kind) as folder:
        remark = f"{(folder / 'a').stat().st_size / 2**30:.2f} GiB (under {MOST_MIB} MiB)"
        for label, job in (("diff, one differs", MOVED), ("hash", HASH)):
            cost = run(job, folder)
            met &= show(kind, label, cost, remark, cost.mib < MOST_MIB)
    return met


def main() -> bool:
    met = True
    for container in CONTAINERS:
        met &= against_peers(f"{container} float32")
        met &= against_peers(f"{container} bfloat16")
        met &= many_tensors(f"{container} many")
        met &= huge_files(f"{container} huge")
    return met
