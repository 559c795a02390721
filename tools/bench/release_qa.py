"""The size of a baseline, and what provenance adds to a launch."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from pathlib import Path

LARGEST_BASELINE = 200_000
LONGEST_SURVEY = 0.25
TRAIN = """
import torch
layer = torch.nn.TransformerEncoderLayer(16, 2, 32)
model = torch.nn.TransformerEncoder(layer, 100, enable_nested_tensor=False)
optimizer = torch.optim.Adam(model.parameters())
for step in range(10):
    optimizer.zero_grad()
    model(torch.randn(4, 2, 16))[0].square().mean().backward()
    optimizer.step()
"""


def survey_seconds(recording: Path) -> float:
    """From the end of the command to the end of the launcher's own log, which is the newest."""
    manifest = json.loads((recording / "manifest.json").read_text())
    ended = manifest["started_ns"] / 1e9 + manifest["outcome"]["seconds"]
    return float(max(log.stat().st_mtime for log in (recording / "processes").iterdir()) - ended)


def main() -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "train.py").write_text(TRAIN)
        for out, options in (("cold", ["--update"]), ("warm", [])):
            words = ["check", "--baseline", "b", "--out", out, *options, "--", "python", "train.py"]
            environment = {**os.environ, "XDG_CACHE_HOME": str(folder / "cache")}
            subprocess.run(
                ["traindiff", *words], cwd=folder, env=environment, check=True, capture_output=True
            )
        size = (folder / "b").stat().st_size
        files = len((folder / "cold/run-001/loaded.sha256").read_text().splitlines())
        cold, later, warm = (
            survey_seconds(folder / run) for run in ("cold/run-001", "cold/run-002", "warm/run-001")
        )
    print(f"100 transformer layers, Adam, 10 steps: {size:,} bytes; limit {LARGEST_BASELINE:,}")
    print(
        f"surveying {files:,} loaded files: {cold * 1e3:.0f} ms with an empty cache, "
        f"{warm * 1e3:.0f} ms with a warm one, {later * 1e3:.0f} ms for a command's later launches"
    )
    return size < LARGEST_BASELINE and later < LONGEST_SURVEY
