"""Whatever goes wrong around a run: no hang, no crash, and no false "identical"."""

import os
import random
import shlex
import subprocess
import time
from pathlib import Path

import bit_flips
import numpy as np
import pytest
from conftest import BIN
from support import wait_until

ENDLESS = "native_training 100000000"


def test_a_flipped_bit_is_found_at_its_place(work):
    assert bit_flips.missed_seeds(BIN, work.folder, 60) == []


def test_a_command_killed_at_any_point_leaves_its_complete_steps(work):
    work.run("record", "--out", "whole", "--", "native_training", "5")
    for attempt, delay in enumerate(random.Random(0).sample(range(1, 60), 6)):
        has_steps = f"test $(cat cut{attempt}/processes/rank0* | wc -c) -gt 20000"
        script = (
            f"{ENDLESS} & until {has_steps}; do :; done; sleep {delay / 1000}; kill -9 $!; wait"
        )
        work.run("record", "--out", f"cut{attempt}", "--", "sh", "-c", script)
        for other in (f"cut{attempt}", "whole"):
            result = work.report("diff", other, f"cut{attempt}")
            assert result.status in (1, 2) and result["verdict"] != "error", result
            first = result["first_divergence"]
            assert first is None or not first["name"], result  # No step that both have differs.
            assert result["steps"] >= 5, result


def processes_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        try:
            if link.readlink() == folder:
                found.append(link.parent.name)
        except OSError:
            pass
    return found


def test_a_launcher_killed_at_any_point_leaves_no_process_and_no_verdict(work):
    work.run("record", "--out", "whole", "--", "native_training", "5")
    options = {"cwd": work.folder, "env": work.environment, "stdin": subprocess.DEVNULL}
    for attempt, delay in enumerate(random.Random(0).sample(range(120), 12)):
        words = ["traindiff", "record", "--out", f"cut{attempt}", "--", *ENDLESS.split()]
        launcher = subprocess.Popen(words, **options)
        time.sleep(delay / 1000)
        launcher.kill()
        launcher.wait(60)

        wait_until(lambda: not processes_in(work.folder))
        assert work.run("diff", f"cut{attempt}", f"cut{attempt}").status == 2
        first = work.report("diff", "whole", f"cut{attempt}")["first_divergence"]
        assert first is None or not first["name"]


@pytest.mark.parametrize("command", ["diff a b", "diff --match-layouts a b", "hash a"])
def test_a_launcher_killed_before_its_manifest_leaves_nothing_to_compare(work, command):
    for out in "ab":
        work.run("record", "--out", "run" + out, "--", "cp", "-r", f"run{out}", "../" + out)
        (work.root / out / "manifest.json").unlink()
    work.folder = work.root

    result = work.run(*command.split())

    assert result.status == 2 and "a is a recording whose run never began" in result.text, result


@pytest.mark.parametrize("option", ["--out=locked", "--out=locked/new", "--json=locked/r.json"])
def test_a_read_only_folder_is_refused_before_the_run(work, option):
    (work.folder / "locked").mkdir(mode=0o555)
    as_anyone = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if work.execute(*as_anyone, "test", "!", "-w", "locked").returncode != 0:
        pytest.skip("root cannot give up its right to write here")

    process = work.execute(*as_anyone, "traindiff", "check", option, "--", "touch", "ran")

    assert process.returncode == 2 and "locked" in process.stderr, process.stderr
    assert "Permission denied" in process.stderr and not (work.folder / "ran").exists()


def test_a_file_that_shrinks_during_diff_is_never_identical(work):
    np.save(work.folder / "a.npy", np.arange(2**24, dtype="float32"))
    content = (work.folder / "a.npy").read_bytes()
    statuses = set()
    for delay in range(0, 40, 4):
        # The last byte differs, so "identical" is wrong whenever the cut comes.
        (work.folder / "b.npy").write_bytes(content[:-1] + b"\1")
        script = (
            f"traindiff diff a.npy b.npy & sleep {delay / 1000}; truncate -s 4096 b.npy; wait $!"
        )
        statuses.add(work.execute("sh", "-c", script).returncode)

    assert statuses <= {1, 2}


def test_the_cache_keeps_its_newest_100_recordings_and_4_gib(work):
    runs = work.root / "cache" / "traindiff" / "runs"
    for index in range(130):
        (runs / f"2000-{index:03}").mkdir(parents=True)
    work.run("check", "--", "native_training", "1")
    assert min(path.name for path in runs.iterdir()) == "2000-030"

    with open(runs / "2000-120" / "sparse", "wb") as file:
        file.truncate(5 << 30)
    work.run("check", "--", "native_training", "1")
    assert min(path.name for path in runs.iterdir()) == "2000-121"


def test_a_full_disk_is_not_identical(work):
    script = "trap '' XFSZ; ulimit -f 8; exec native_training 1000"
    result = work.report("check", "--", "sh", "-c", script)
    assert (result.status, result["verdict"]) == (2, "inconclusive"), result


def test_two_checks_share_a_folder_and_a_cache(work):
    command = ["traindiff", "check", "--runs", "3", "--", "native_training", "200"]
    options = {"cwd": work.folder, "env": work.environment, "stdin": subprocess.DEVNULL}
    checks = [subprocess.Popen(command, stdout=subprocess.PIPE, **options) for _ in range(2)]
    assert [check.communicate(timeout=60)[0].split()[0] for check in checks] == [b"IDENTICAL"] * 2


@pytest.mark.slow
def test_a_flood_of_output_is_kept_out_of_the_report(work):
    flood = "head -c 30000000 /dev/zero | tr '\\0' x; yes | head -n 2000000 >&2"
    assert work.report("check", "--", "sh", "-c", f"{flood}; native_training 3").status == 0
    failed = work.report("check", "--", "sh", "-c", f"{flood}; head -c 1000000 /dev/zero; exit 3")
    assert failed.status == 2 and len(failed.text) < 20_000


def test_paths_may_hold_spaces_quotes_and_any_script(work):
    folder = "a 'run' \"größe\" 模型"
    (work.folder / folder).mkdir()
    (work.folder / folder / "train me").symlink_to(BIN / "parity_training")
    program = f"{folder}/train me"
    assert work.report("check", "--out", f"{folder}/check", "--", program).status == 0
    sides = (shlex.quote(program), f"{shlex.quote(program)} port=1 seed=2")
    result = work.report("compare", "--copy-init", "--out", f"{folder}/compare", *sides)
    assert result["verdict"] == "close", result
