"""Runs that take no gradient step: pairs with known bugs, real models, and estimators."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from typing import Any

from fault_cases import FOLDER, Case, Report, cases, show

_FOLDER = FOLDER.parent / "inference"
_REAL = Case(_FOLDER / "real", {})
_ESTIMATORS = Case(_FOLDER / "estimators", {})
_SOUND = [
    ("python generate.py --no-cache", "python generate.py"),
    ("python generate.py --no-cache", "python decode.py"),
    ("python generate.py", "python generate.py --dtype bfloat16"),
    ("python embed.py", "python embed.py --attention sdpa"),
    ("python embed.py --batch 1", "python embed.py"),
    ("python embed.py", "python embed_onnx.py"),
]
LEAST_RIGHT_LINES = 2 / 3


def _summary(report: Report) -> str:
    causes = (f"{c['status']} {c['file']}:{c['line']} {c['summary']}" for c in report["causes"])
    return f"{report['verdict']}, {report['launches']} launches " + "; ".join(causes)


def _has_verdict(label: str, report: Report, verdict: str) -> bool:
    return show(label, report["verdict"] == verdict, _summary(report), report)


def _is_proved_at(report: Report, part: str) -> bool:
    proved = [cause for cause in report["causes"] if cause["status"] == "proved"]
    return len(proved) == 1 and any(part in name for name in proved[0]["part"]["names"])


def _line_with(text: str, code: str) -> int:
    return text[: text.index(code)].count("\n") + 1


def pairs() -> Iterator[bool]:
    right_lines = []
    for case in cases("pair", _FOLDER):
        facts = case.facts
        sound = case.report("compare", facts["command"], facts["command_b_fixed"])
        yield _has_verdict(f"{case.name}, sound", sound, "close")
        faulty = case.report("compare", facts["command"], facts["command_b"])
        first: Report = next(iter(faulty["causes"]), {})
        right_lines.append(first.get("file") == facts["file"] and first["line"] in facts["lines"])
        is_placed = _is_proved_at(faulty, facts["module"])
        yield show(f"{case.name}, faulty", is_placed, _summary(faulty), faulty)
    print(f"{sum(right_lines)} of {len(right_lines)} lines are right")
    yield sum(right_lines) >= LEAST_RIGHT_LINES * len(right_lines)


def sound() -> Iterator[bool]:
    for a, b in _SOUND:
        label = f"{a} | {b}".replace("python ", "")
        yield _has_verdict(label, _REAL.report("compare", a, b), "close")


def _is_placed(label: str, bug: dict[str, Any]) -> bool:
    text = (_REAL.folder / bug["file"]).read_text()
    command = bug["b"].replace(bug["file"], "planted.py")
    planted = {"planted.py": text.replace(bug["old"], bug["new"])}
    report = _REAL.report("compare", bug["a"], command, files=planted)
    first: Report = next(iter(report["causes"]), {})
    is_right = (first.get("file"), first.get("line")) == (
        "planted.py",
        _line_with(text, bug["old"]),
    )
    # What follows the model has no part to transplant.
    is_right &= bug["part"] is None or _is_proved_at(report, bug["part"])
    return show(label, is_right, _summary(report), report)


def planted() -> Iterator[bool]:
    for label, bug in json.loads((_REAL.folder / "bugs.json").read_text()).items():
        yield _is_placed(label, bug)


def _is_explained(case: Case, code: str, script: str, *arguments: str) -> bool:
    report = case.report("explain", "--", "python", script, *arguments)
    wanted = ("proved", "unseeded-rng", _line_with((case.folder / script).read_text(), code))
    found = [(cause["status"], cause["id"], cause["line"]) for cause in report["causes"]]
    return show(f"{script}, unseeded", found == [wanted], _summary(report), report)


def _repeats(case: Case, script: str, *arguments: str) -> bool:
    report = case.report("check", "--profile", "none", "--", "python", script, *arguments)
    return _has_verdict(f"{script}, repeated", report, "identical")


def generation() -> Iterator[bool]:
    yield _repeats(_REAL, "generate.py")
    yield _is_explained(_REAL, "model.generate(", "generate.py", "--sample")


def estimators() -> Iterator[bool]:
    for script, code in (("forest.py", ".fit("), ("boosting.py", "train_test_split(")):
        yield _repeats(_ESTIMATORS, script, "0")
        yield _is_explained(_ESTIMATORS, code, script)


def main() -> bool:
    """PARTS=name,name in the environment chooses some."""
    parts: list[Callable[[], Iterator[bool]]] = [pairs, sound, planted, generation, estimators]
    chosen = os.environ.get("PARTS", "")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    results = [ok for part in parts if not chosen or part.__name__ in chosen for ok in part()]
    print(f"{sum(results)} of {len(results)} hold")
    return all(results)
