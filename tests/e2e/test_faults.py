"""`check` on scripts with known faults. tools/dev score runs them all, with more runs."""

import pytest
from support import copy_case

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "name", ["house_prices", "reward_head", "shapes_cnn", "topic_clf", "wave_fit"]
)
def test_step_cause_and_line(work, name):
    case = copy_case(work, name)

    result = work.report("check", "--profile", "none", "--runs", "4", "--", "python", "train.py")

    assert result["verdict"] == "different"
    assert result["first_divergence"]["step"] in case["first_step"]
    cause = result["causes"][0]
    assert cause["id"] == case["causes"][0]["id"], result
    # Without experiments, a leftover file is placed where it is read.
    assert cause["line"] in ([12] if name == "house_prices" else case["causes"][0]["lines"]), result
    assert len(result.stdout.splitlines()) <= 40


@pytest.mark.parametrize("name", ["review_clf", "run_tracker"])
def test_a_script_that_only_looks_suspicious(work, name):
    copy_case(work, name)

    result = work.report("check", "--profile", "none", "--", "python", "train.py")

    assert (result["verdict"], result["causes"]) == ("identical", [])


def test_the_default_profile_mends_a_late_seed_and_says_so(work):
    copy_case(work, "reward_head")

    result = work.report("check", "--", "python", "train.py")

    assert result["verdict"] == "identical"
    assert "PyTorch's global generator is used before train.py:13" in result["leaned_on"][0]


def test_memory_that_deterministic_mode_fills_is_not_identical(work):
    copy_case(work, "seq_attention")

    result = work.report(
        "check", "--set", "torch.fill_uninitialized=on", "--", "python", "train.py"
    )
    unfilled = work.report("check", "--", "python", "train.py")

    assert (result["verdict"], unfilled["verdict"]) == ("inconclusive", "different")
    assert (result["causes"][0]["id"], result["causes"][0]["line"]) == ("uninitialised-memory", 13)
    assert unfilled["causes"][0]["id"] == "uninitialised-memory", unfilled
