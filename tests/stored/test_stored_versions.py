"""What each version stored of a run's files still counts. The fixtures are of COMMAND."""

import shutil

import numpy as np
import pytest
from checkpoints import DATA
from conftest import STORED

COMMAND = ("sh", "-c", "native_training 5; cp w0.npy model.npy; echo 0.25 > score.txt")
VERSIONS = ("version-1-with-files", "version-2")


def against(work, kind, version, last_weight=2.0, command=COMMAND):
    np.save(work.folder / "w0.npy", [0.0, 1.0, last_weight])
    if kind == "baseline":
        stored = STORED / "baselines" / f"{version}.baseline"
        return work.report("check", "--baseline", stored, "--", *command)
    work.run("record", "--out", "new", "--artifacts", "model.npy", "--", *command)
    return work.report("diff", STORED / "recordings" / version, "new")


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("kind", ["baseline", "recording"])
class TestEachVersion:
    def test_matches_its_run_and_says_what_it_does_not_cover(self, work, kind, version):
        result = against(work, kind, version)
        assert result["verdict"] == "identical", result
        is_whole = version == "version-2"
        assert result["files"] == (2 if is_whole else 1)
        assert (
            any("version 1" in line and "does not cover" in line for line in result["skipped"])
            != is_whole
        )

    def test_notices_another_checkpoint(self, work, kind, version):
        assert against(work, kind, version, last_weight=3.0)["verdict"] == "different"


@pytest.mark.parametrize("kind", ["baseline", "recording"])
def test_version_2_notices_another_number_in_a_text(work, kind):
    command = (*COMMAND[:2], COMMAND[2].replace("0.25", "0.5"))
    assert against(work, kind, "version-2", command=command)["verdict"] == "different"


@pytest.mark.parametrize(
    ("model", "score", "verdict"),
    [
        ("gbtree.ubj", 0.25, "identical"),
        ("dart.json", 0.25, "different"),
        ("gbtree.ubj", 0.75, "different"),
    ],
)
def test_baseline_1_holds_a_format_that_it_could_not_read(work, model, score, verdict):
    shutil.copy(DATA / "seeds" / model, work.folder / "gbtree.ubj")
    command = f"mkdir -p out; cp gbtree.ubj out/model.ubj; echo {score} > out/score.txt"
    stored = STORED / "baselines" / "version-1-unread-format.baseline"

    result = work.report("check", "--baseline", stored, "--", "sh", "-c", command)

    assert result["verdict"] == verdict, result


def test_hash_list_1_lacks_the_formats_that_it_could_not_read(work):
    stored = DATA / "hash-lists" / "version-1-folder.hashes"
    for name in ("gbtree.ubj", "run.tar", "lightgbm.txt"):
        shutil.copy(DATA / "seeds" / name, work.folder)
    for step in (1, 2):
        shutil.copy(DATA / "seeds" / "records.npy", work.folder / f"step_{step}.npy")

    result = work.report("diff", stored, ".")
    assert result["verdict"] == "identical" and "gbtree.ubj" in " ".join(result["skipped"])
    shutil.copy(DATA / "seeds" / "records.npy", work.folder / "step_3.npy")
    assert work.report("diff", stored, ".")["verdict"] == "different"
