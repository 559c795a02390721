"""Unmodified scripts: the steps are counted, the tensors named, and a fault is placed."""

import pytest
from conftest import SCRIPTS
from trainings import ALSO_PLAIN, TRAININGS, assert_fault_is_placed

# tests/agent/test_trainings.py has the others in one process.
QUICK = {("torch", "merged_by_the_parent")}


def record(work, out, framework, *words):
    command = ["python", SCRIPTS / f"{framework}_trainings.py", *words]
    result = work.run("record", "--profile", "none", "--out", out, "--", *command)
    assert result.status == 0, result
    return (work.folder / out / "output.log").read_text()


@pytest.mark.parametrize(
    ("framework", "name"),
    [pytest.param(*key, marks=() if key in QUICK else pytest.mark.slow) for key in TRAININGS],
)
def test_fault_is_placed(work, framework, name):
    log = record(work, "sound", framework, name)
    record(work, "faulty", framework, name, "fault")

    result = work.report("diff", "sound", "faulty")

    assert_fault_is_placed(result, framework, name)
    assert "traindiff:" not in log and "traindiff/agent" not in log
    if name in ALSO_PLAIN:
        plain = work.execute("python", SCRIPTS / f"{framework}_trainings.py", name)
        assert plain.stdout.startswith("digest") and plain.stdout in log


@pytest.mark.slow
def test_what_never_reaches_the_final_state_does_not_count(work):
    record(work, "sound", "torch", "harmless_differences")
    record(work, "faulty", "torch", "harmless_differences", "fault")

    result = work.report("diff", "sound", "faulty")

    assert (result["verdict"], result["steps"]) == ("identical", 5), result


@pytest.mark.slow
def test_the_model_of_an_earlier_fold_is_seen_a_last_time(work):
    record(work, "sound", "torch", "folds")
    record(work, "faulty", "torch", "folds", "fault")

    result = work.report("diff", "sound", "faulty")

    assert result.status == 1 and result["first_divergence"]["name"] == "finished.1.bias", result
