"""Flips one random bit in a random tensor and step, and sees whether `diff` finds it there."""

from __future__ import annotations

import json
import shutil
import subprocess
from pathlib import Path


def missed_seeds(programs: Path, folder: Path, count: int) -> list[int]:
    def traindiff(*words: object) -> str:
        command = [str(programs / "traindiff"), *map(str, words)]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout

    traindiff("record", "--out", "sound", "--", programs / "bit_flip")
    missed = []
    for seed in range(1, count + 1):
        traindiff("record", "--out", "flipped", "--", programs / "bit_flip", seed)
        first = json.loads(traindiff("diff", "--json", "-", "sound", "flipped"))["first_divergence"]
        planted = (folder / "flipped" / "output.log").read_text().strip()
        if first is None or f"{first['step']} {first['name']}" != planted:
            missed.append(seed)
        shutil.rmtree(folder / "flipped")
    return missed
