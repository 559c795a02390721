"""What each version stored of a run's files still counts. The fixtures are of COMMAND."""

import numpy as np
import pytest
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
