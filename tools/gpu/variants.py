"""The parts that judge one training against itself, run in other ways."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterator
from typing import NamedTuple

from gpu.session import HERE, Outcome, Session, fault_in, judged, proved

VARYING_STEP = 5


class Pair(NamedTuple):
    a: str
    b: str
    options: tuple[str, ...] = ()
    faulty_module: str = ""


SOUND = {
    "the CPU against the GPU": Pair("cpu", ""),
    "fused kernels and accumulation": Pair("", "fused accumulated"),
    "the same in bfloat16": Pair("bfloat16", "bfloat16 fused accumulated"),
    "another seed, aligned": Pair("dropout", "dropout other_seed", ("--align",)),
    "compiled, with CUDA graphs": Pair("", "compiled"),
}
FAULTY = {"a wrong epsilon": Pair("", "fused wrong_epsilon", faulty_module="norm")}


def _command(words: str) -> list[str]:
    return [sys.executable, str(HERE / "language_model.py"), *words.split()]


def graphs(session: Session) -> Iterator[Outcome]:
    for words in ("graph", "graph varying", "compiled", "compiled varying"):
        label = f"check: {words}"
        if obstacle := session.obstacle("PyTorch"):
            yield Outcome(label, "skipped", obstacle)
            continue
        report = session.report(words.replace(" ", "-"), "check", "--", *_command(words))
        if "varying" not in words:
            yield judged(label, fault_in(report))
        else:
            step = (report["first_divergence"] or {}).get("step")
            wrong = "" if step == VARYING_STEP else f"it was found in step {step}"
            yield judged(label, fault_in(report, "different") or wrong)


def compared(pairs: dict[str, Pair], session: Session) -> Iterator[Outcome]:
    for name, pair in pairs.items():
        label, log = f"compare: {name}", "compare-" + pair.b.replace(" ", "-")
        if obstacle := session.obstacle("PyTorch"):
            yield Outcome(label, "skipped", obstacle)
            continue
        sides = (shlex.join(_command(words)) for words in (pair.a, pair.b))
        report = session.report(log, "compare", *pair.options, *sides)
        if not pair.faulty_module:
            yield judged(label, fault_in(report, "identical", "close"))
        else:
            parts = [cause["part"]["names"] for cause in proved(report)]
            wrong = "" if parts == [[pair.faulty_module]] else f"{parts} was proved; see {log}.log"
            yield judged(label, fault_in(report, "different") or wrong)
