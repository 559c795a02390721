"""What long commands say on standard error while they work."""

import json
import os
import re
import subprocess

import pytest
from support import quick_script, shown_on_a_terminal

LINE = re.compile(r"traindiff: launch (\d+) of (?:about )?(\d+)(, about \d+ (?:s|min) left)?; \w.*")
TRAINING = ["sh", "-c", "sleep 0.3; echo noise; native_training 2"]


@pytest.mark.parametrize(
    "words",
    [
        ["check", "--runs", "3", "--", "native_training", "2"],
        ["explain", "--", "python", "train.py"],
        ["sweep", "--", "native_training", "2"],
        ["bisect", "--good", "good.env", "--bad", "bad.env", "--", "sh", "-c", "echo $A > w.txt"],
        ["compare", "--exact", "native_training 2", "native_training 2"],
        ["doctor", "--probe", "none"],
    ],
    ids=lambda words: words[0],
)
def test_a_pipe_gets_one_plain_line_for_each_launch(work, words):
    work.write("train.py", quick_script("save('w.npy', [random.random()])"))
    work.write("good.env", "A=1\nB=1\n")
    work.write("bad.env", "A=2\nB=2\n")

    result = work.report(*words)

    lines = [LINE.fullmatch(line) for line in result.stderr.splitlines()]
    assert all(lines) and all(line[0].isprintable() for line in lines), result
    assert [int(line[1]) for line in lines] == list(range(1, result["launches"] + 1))
    assert all(int(line[1]) <= int(line[2]) for line in lines)
    assert all(line[3] for line in lines[1:])
    assert "launch " not in result.stdout
    if words[0] == "explain":
        assert "proving a cause" in result.stderr and "so far: the runs differ" in result.stderr


def test_a_suite_counts_its_entries(work):
    work.write("suite.yaml", "entries:\n- check: native_training 2\n- check: native_training 3\n")

    first, second = work.report("suite", "suite.yaml").stderr.splitlines()

    assert first.startswith("traindiff: entry 1 of 2; running the suite: ")
    assert second.startswith("traindiff: entry 2 of 2, about ")
    assert second.endswith("so far: 1 of 1 passed")


def test_a_terminal_gets_a_status_that_is_redrawn_and_erased(work):
    shown = shown_on_a_terminal(work, "traindiff", "check", "--", *TRAINING)

    assert shown.count("] launch 1 of 2") > 1 and "checking: run 2" in shown
    assert "traindiff: launch" not in shown and "noise" not in shown
    assert shown.endswith("\r\x1b[J")


def test_quiet_shows_nothing_and_standard_output_holds_only_the_report(work):
    assert shown_on_a_terminal(work, "traindiff", "check", "--quiet", "--", *TRAINING) == ""
    assert work.run("check", "--quiet", "--", *TRAINING).stderr == ""
    assert json.loads(work.run("check", "--json", "-", "--", *TRAINING).stdout)["runs"] == 2


def test_the_work_goes_on_when_nobody_reads_the_progress(work):
    reader, writer = os.pipe()
    os.close(reader)

    process = subprocess.run(
        ["traindiff", "check", "--", "native_training", "2"],
        cwd=work.folder,
        env=work.environment,
        stdout=subprocess.PIPE,
        stderr=writer,
    )

    os.close(writer)
    assert process.returncode == 0 and process.stdout.startswith(b"IDENTICAL")
