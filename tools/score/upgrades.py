"""`bisect` on real upgrades, each answer checked in plain environments; and on made-up ones."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

from extra_environments import python_with
from fault_cases import Report, show
from made_packages import make_environment, make_wheel
from scenarios import ROOT, Scratch, run_all

MOST_LAUNCHES = 25
OLD = ("scikit-learn==1.4.2", "numpy==2.2.6", "scipy==1.13.1", "pandas==2.2.3", "pillow==10.4.0")


def outline(report: Report) -> str:
    rows = [(cause, row) for cause in report["causes"] for row in cause["packages"]]
    found = (f"{it['name']} {it['first_bad']} {it['effect']} at {c['line']}" for c, it in rows)
    return f"{report['launches']} launches: {', '.join(found)}"


def timed_bisect(scratch: Scratch, *words: object) -> tuple[Report, str]:
    start = time.monotonic()
    report = scratch.report("bisect", *words)
    return report, f"{time.monotonic() - start:.0f} s, {outline(report)}"


def is_real(scratch: Scratch, python: str, script: str, row: Report, good_output: str) -> bool:
    """Without traindiff, the last good release prints what the good side does, and the next not."""
    outputs = []
    for version in (row["last_good"], row["first_bad"]):
        folder = scratch.folder / f"plain-{version}"
        install = ["pip", "install", "--quiet", "--no-deps", "--target", str(folder)]
        subprocess.run([python, "-m", *install, f"{row['name']}=={version}"], check=True)
        outputs.append(scratch.output_of("env", f"PYTHONPATH={folder}", python, script))
    return outputs[0] == good_output and outputs[1] not in ("", good_output)


def blames(report: Report, package: str, line: int) -> bool:
    """It comes first, and no other package is said to behave otherwise."""
    causes = [each for each in report["causes"] if each["packages"][0]["effect"] == "behaviour"]
    found = {(each["status"], each["packages"][0]["name"], each["line"]) for each in causes}
    return found == {("proved", package, line)} and causes[0] is report["causes"][0]


def digits_pca(scratch: Scratch) -> bool:
    old = python_with("upgrades-old", *OLD, "tqdm==4.66.1", "joblib==1.3.2")
    new = python_with("upgrades-new", "pandas", "pillow", "tqdm")
    script = "digits_pca/train.py"
    scratch.report("check", "--baseline", "stored", "--update", "--", old, script)
    failed = scratch.report("check", "--baseline", "stored", "--", new, script)
    text = " ".join(failed["text"].split())
    points = all(words in text for words in ("scikit-learn (1.4.2 vs", "batch of step 1 differs"))
    show("digits_pca, the failed baseline", points, failed["next"], failed)

    report, text = timed_bisect(scratch, *failed["next"].split()[2:])
    row = report["causes"][0]["packages"][0]
    is_right = blames(report, "scikit-learn", 10)
    is_right = is_right and is_real(scratch, old, script, row, scratch.output_of(old, script))
    return show("digits_pca, its bisect command", is_right, text, report) and points


def length_buckets(scratch: Scratch) -> bool:
    old = python_with("upgrades-numpy", "numpy==1.24.4", inherits=False)
    script = "length_buckets/train.py"
    for name, text in (("good.txt", "numpy==1.24.4"), ("bad.txt", "numpy>=2")):
        (scratch.folder / name).write_text(text)
    sides = ("--good", "good.txt", "--bad", "bad.txt", "--", "python")
    fixed = scratch.report("bisect", *sides, "length_buckets/fixed.py")
    report, text = timed_bisect(scratch, *sides, script)
    is_right = blames(report, "numpy", 10) and fixed["verdict"] == "identical"
    row = report["causes"][0]["packages"][0]
    is_right = is_right and is_real(scratch, old, script, row, scratch.output_of(old, script))
    return show("length_buckets", is_right, text, report)


def thirty_packages(scratch: Scratch) -> bool:
    """Each package is the culprit once, and each release at least once."""
    names = [f"p{number:02}" for number in range(30)]
    wheels = scratch.folder / "wheels"
    for number, name in enumerate(names):
        for release in range(20):
            returns = "x + (sys.argv[1] == __name__)" if release > number % 19 else "x"
            make_wheel(wheels, name, f"1.{release}", returns, preamble="import sys")
    for folder, release in (("old", 0), ("new", 19)):
        make_environment(scratch.folder / folder, wheels, *(f"{it}==1.{release}" for it in names))
    calls = ", ".join(f"{name}.f(0.5)" for name in names)
    code = f"import pickle, {', '.join(names)}\npickle.dump([{calls}], open('model.pkl', 'wb'))"
    Path(scratch.folder, "train.py").write_text(code)

    launches, wrong = [], []
    with mock.patch.dict(os.environ, PIP_FIND_LINKS=str(wheels), PIP_NO_INDEX="1"):
        for number, name in enumerate(names):
            sides = ("--good", "old", "--bad", "new")
            report = scratch.report("bisect", *sides, "--", sys.executable, "train.py", name)
            rows = [row for each in report["causes"] for row in each["packages"]]
            launches.append(report["launches"])
            if [(it["name"], it["first_bad"]) for it in rows] != [(name, f"1.{number % 19 + 1}")]:
                wrong.append(name)
    text = f"{30 - len(wrong)} of 30 in {min(launches)} to {max(launches)} launches"
    return show("thirty_packages", not wrong and max(launches) <= MOST_LAUNCHES, text, report)


def hard_cases(_: Scratch) -> bool:
    """Pairs, skipped releases, scripts that do not repeat and `git bisect`, slow tests included."""
    files = [f"tests/e2e/test_{name}.py" for name in ("bisect_releases", "bisect_sides", "gates")]
    command = [sys.executable, "-m", "pytest", "-q", "--numprocesses", "auto", "-m", "", *files]
    return subprocess.run(command, cwd=ROOT).returncode == 0


def main() -> bool:
    scenarios = (digits_pca, length_buckets, thirty_packages, hard_cases)
    return run_all("upgrades", {each.__name__: each for each in scenarios})
