"""10,000 single flipped bits, each in a recording of its own, are all found at their places."""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path

from bit_flips import missed_seeds

BUILD = Path(__file__).resolve().parents[2] / "build"
FLIPS = 10_000


def main() -> bool:
    subprocess.run(["cmake", "--build", BUILD, "--target", "bit_flip"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        missed = missed_seeds(BUILD / "bin", Path(folder), FLIPS)
    print(f"{FLIPS - len(missed)} of {FLIPS} found at their place; missed seeds: {missed}")
    return not missed
