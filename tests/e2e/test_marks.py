"""Two trainings within one process, with and without the launcher."""

from pathlib import Path

import pytest
from conftest import AGENT

COMPARED = ["second 0: 4 steps, -1  0", "faulty 1: 4 steps, 3 weights 0.25"]


def test_without_the_launcher_nothing_is_left_behind(work):
    (work.root / "tmp").mkdir()

    result = work.execute("marked_trainings", "second", "faulty", env={"TMPDIR": work.root / "tmp"})

    assert result.stdout.splitlines() == COMPARED, result.stderr
    assert [*work.folder.iterdir(), *(work.root / "tmp").iterdir()] == []


def test_under_the_launcher_they_are_part_of_its_recording(work):
    result = work.report("check", "--", "marked_trainings", "second", "faulty")

    assert (result["verdict"], result["steps"]) == ("identical", 12), result
    assert Path(result["logs"][0]).read_text().splitlines() == COMPARED


def test_what_is_not_a_whole_training_is_never_identical(work):
    output = work.execute("marked_trainings", "idle", "thrown", "nested", "unknown").stdout

    assert " 0: " not in output and output.count(" steps") == 3
    assert "caught marked trainings cannot be nested" in output
    assert "no training marked 'unknown' has ended; there are: first, idle" in output


PYTHON = """
    import numpy as np, torch
    made_before = torch.nn.Linear(4, 1)
    from traindiff import marks

    def with_torch(seed, model=None):
        torch.manual_seed(seed)
        model = model or torch.nn.Linear(4, 1)
        model.reset_parameters()
        torch.manual_seed(seed)
        model.reset_parameters()
        for _ in range(3):
            model.zero_grad()
            model(torch.randn(8, 4)).square().mean().backward()
            for parameter in model.parameters():
                parameter.data -= 0.1 * parameter.grad

    def with_numpy(mark, rate):
        weights = np.ones((2, 3)).T
        mark.begin(weights=weights)
        for step in range(3):
            weights -= rate if step else 0.5
            mark.step(weights.sum())

    with marks.mark("a"):
        with_torch(0, made_before)
    with_torch(5)  # outside any mark
    for label, seed in ("b", 0), ("c", 1):
        with marks.mark(label):
            with_torch(seed)
    for label, rate in ("x", 0.1), ("y", 0.2):
        with marks.mark(label) as mark:
            with_numpy(mark, rate)
    for pair in "ab", "ac", "xy":
        report = marks.compare(*pair).report
        first = report["first_divergence"] or {}
        print(report["verdict"], report["steps"], first.get("step"), first.get("name"))
"""


@pytest.mark.slow
def test_python_with_and_without_the_launcher(work):
    work.write("twice.py", PYTHON)
    expected = "identical 3 None None\ndifferent 3 0 weight\ndifferent 3 2 loss\n"

    alone = work.execute("python", "twice.py", env={"PYTHONPATH": str(AGENT)})
    launched = work.run(
        "record", "--out", "run", "--", "python", "twice.py", env={"PYTHONPATH": ""}
    )

    assert alone.stdout == expected, alone.stderr
    assert (work.folder / "run" / "output.log").read_text() == expected
    assert "recorded 18 steps" in launched.stderr
