"""The pairs in workloads/, and copies of their JAX sides with the bugs of parity_bugs.json."""

from __future__ import annotations

import contextlib
import fnmatch
import json
import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parent.parent / "workloads"

# AlgoPerf's workloads, each with its parameter count at full size.
WORKLOADS = {
    "imagenet_resnet": 25_557_032,
    "imagenet_vit": 22_122_472,
    "wmt": 133_521_408,
    "librispeech_conformer": 32_321_792,
    "librispeech_deepspeech": 18_393_600,
    "fastmri": 7_756_097,
    "ogbg": 3_554_176,
    "criteo1tb": 539_267_457,
}
PORTS = sorted(f"ports/{path.parent.name}" for path in FOLDER.glob("ports/*/flax_train.py"))

_TWO_RANKS = (
    "torchrun --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0"
    " --local-addr 127.0.0.1"
)


def jax_script(workload: str) -> Path:
    if workload in PORTS:
        return FOLDER / workload / "flax_train.py"
    return FOLDER / "jax" / f"{workload}.py"


def commands(workload: str) -> tuple[str, str]:
    """The shell commands of sides A and B, for one of WORKLOADS or PORTS."""
    if workload not in PORTS:
        return workload, f"{workload}_jax"
    launcher = _TWO_RANKS if workload == "ports/data_parallel" else "python"
    torch_script = FOLDER / workload / "torch_train.py"
    return _command(launcher, torch_script), _command("python", jax_script(workload))


def _command(launcher: str, script: Path) -> str:
    return f"{launcher} {shlex.quote(str(script))}"


@dataclass(frozen=True)
class Substitution:
    file: str
    old: str
    new: str

    def apply(self, folder: Path) -> None:
        path = folder / self.file
        text = path.read_text()
        if (count := text.count(self.old)) != 1:
            raise ValueError(f"{self.file} has {self.old!r} {count} times, not once")
        path.write_text(text.replace(self.old, self.new))


@dataclass(frozen=True)
class Bug:
    name: str
    workload: str
    about: str
    substitutions: list[Substitution]
    perturb_init: bool  # whether `kind` and `names` assume --perturb-init
    kind: str
    names: list[str]  # patterns for side A's names: the faulty layer and the next one
    signature: str | None

    def shows_at(self, first_divergence: dict[str, Any] | None) -> bool:
        """Whether a report's `first_divergence` is a right place for this bug."""
        if first_divergence is None or first_divergence["kind"] != self.kind:
            return False
        return self.is_right_name(first_divergence["name"])

    def is_right_name(self, name: str) -> bool:
        return any(fnmatch.fnmatchcase(name, pattern) for pattern in self.names)

    def plant(self, folder: Path) -> Path:
        """Makes `folder`, a faulty copy of the JAX side, and returns its script."""
        script = jax_script(self.workload)
        shutil.copytree(script.parent, folder, ignore=shutil.ignore_patterns("__pycache__"))
        for substitution in self.substitutions:
            substitution.apply(folder)
        return folder / script.name

    @contextlib.contextmanager
    def commands(self) -> Iterator[tuple[str, str]]:
        """The shell commands of side A and of a faulty side B that lasts as long as the context."""
        with tempfile.TemporaryDirectory() as scratch:
            script = self.plant(Path(scratch) / self.name)
            yield commands(self.workload)[0], _command("python", script)


def bugs() -> list[Bug]:
    """CASES=name,name in the environment chooses some."""
    chosen = os.environ.get("CASES", "")
    return [
        Bug(**{**entry, "substitutions": [Substitution(**s) for s in entry["substitutions"]]})
        for entry in json.loads((FOLDER / "parity_bugs.json").read_text())
        if not chosen or entry["name"] in chosen.split(",")
    ]
