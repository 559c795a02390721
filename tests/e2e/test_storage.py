"""Which values are stored, and what a difference is sized with."""

from pathlib import Path

import pytest
from conftest import SCRIPTS

TRAIN = f"python {SCRIPTS / 'sized_training.py'}"
TENSOR = 12 << 20
LOGS = 4 << 20


def tensors_in(work, folder):
    size = sum(path.stat().st_size for path in (work.folder / folder).rglob("*") if path.is_file())
    assert size % TENSOR < LOGS
    return size // TENSOR


def in_second_run(words):
    return ("--", "sh", "-c", f"test -e ran && exec {TRAIN} {words}; touch ran; {TRAIN}")


def deviations(result):
    return {row["name"]: row["max_abs"] for row in result["differing"]}


def test_an_identical_check_leaves_no_values(work):
    result = work.report("check", "--out", "out", "--", *TRAIN.split())

    assert (result["verdict"], tensors_in(work, "out")) == ("identical", 0)


def test_a_difference_is_sized_exactly_though_the_rerun_stores_no_final_values(work):
    result = work.report("check", "--out", "out", *in_second_run("first=0.25 second=4"))

    assert deviations(result) == {"first": 0.25, "second": 3}
    assert (result["max_abs"], result["max_abs_is_bound"]) == (3, False)
    assert result["first_divergence"]["max_abs"] == 0.25
    assert tensors_in(work, "out") == 3  # Run 1's trained tensors, and the first that differs.


def test_a_frozen_tensor_that_differs_is_sized_by_a_replay(work):
    result = work.report("check", *in_second_run("frozen=2.5"))

    assert (deviations(result), result["max_abs_is_bound"]) == ({"frozen": 0.5}, False), result


def test_within_too_little_disk_the_deviation_is_a_bound_and_says_so(work):
    options = ("--disk", "20M", "--out", "out")
    result = work.report("check", *options, *in_second_run("first=0.25 second=4"))

    assert (result["verdict"], result["first_divergence"]["step"]) == ("different", 0)
    assert (result["max_abs"], result["max_abs_is_bound"]) == (0.25, True), result
    assert "at least 0.25" in result.text and "--disk" in result.text
    assert tensors_in(work, "out") == 1


def test_recordings_keep_what_diff_needs_and_a_replica_once(work):
    for out, words in (("a", ""), ("b", "second=3")):
        ranks = f"RANK=0 {TRAIN} {words} & RANK=1 {TRAIN} {words}; wait"
        work.run("record", "--out", out, "--", "sh", "-c", ranks)

    result = work.report("diff", "a", "b")

    assert (result["max_abs"], result["max_abs_is_bound"]) == (2, False)
    assert [row["max_abs"] for row in result["differing"]] == [2, 2]
    assert tensors_in(work, "a") == 2


def test_a_tolerance_never_passes_what_was_not_stored(work):
    for out, word in (("a", "second=1"), ("b", "second=1.001")):
        work.run("record", "--disk", "1M", "--out", out, "--", *TRAIN.split(), word)

    result = work.report("diff", "--atol", "1", "a", "b")

    assert result.status != 0 and "--disk" in result.text, result


def test_a_tolerance_judges_a_deviation_that_was_measured_in_place_of_stored(work):
    work.run("check", "--out", "out", *in_second_run("first=0.25 second=1.5"))

    def verdict(*tolerance):
        return work.report("diff", *tolerance, "out/run-001", "out/run-002")["verdict"]

    assert (verdict("--atol", "0.5"), verdict("--atol", "0.4")) == ("close", "different")
    assert verdict("--atol", "0.3", "--rtol", "0.2") == "inconclusive"


def test_a_baseline_says_so_too_where_its_deviation_is_a_bound(work):
    baseline = ("check", "--baseline", "b.baseline")
    work.run(*baseline, "--update", "--values", "--", *TRAIN.split())

    result = work.report(*baseline, "--disk", "20M", "--", *TRAIN.split(), "first=1", "second=9")

    assert (result["max_abs"], result["max_abs_is_bound"]) == (1, True), result


@pytest.mark.parametrize("size", ["much", "-1G", "4X", ""])
def test_a_size_that_is_none_is_refused(work, size):
    result = work.run("check", "--disk", size, "--", "true")

    assert result.status == 2 and "--disk" in result.stderr


def test_the_logs_of_a_large_recording_outlive_the_next_command(work):
    log = Path(work.report("check", *in_second_run("first=1"))["logs"][0])
    values = log.parent / "values" / "large"
    with values.open("wb") as file:
        file.truncate(5 << 30)

    work.run("check", "--", "true")

    assert log.exists() and not values.exists()


ADAPTED = """
    import copy, sys, torch
    torch.manual_seed(0)
    base, head = torch.nn.Linear(2048, 1536).requires_grad_(False), torch.nn.Linear(1536, 1)
    model, way = torch.nn.Sequential(base, head), sys.argv[1]
    base.weight.mul_(1.5 if way == "scaled" else 1)
    if sys.argv[2:]:  # A frozen copy of a trained layer, which follows it.
        model.append(copy.deepcopy(base))
        head = base.requires_grad_()
        model.forward = lambda x: base(x) - model[2](x) / 2
    optimizer = torch.optim.SGD(head.parameters(), 0.001)
    for _ in range(2):
        optimizer.zero_grad()
        squares = model(torch.randn(6, 2048)).square()
        rounded = (squares / 7).sum() * (7 / squares.numel())
        (rounded if way == "rounded" else squares.mean()).backward()
        optimizer.step()
        if sys.argv[2:] == ["average"]:
            model[2].weight.lerp_(base.weight.detach(), 0.1)
"""


@pytest.mark.slow
@pytest.mark.parametrize("way", ["rounded", "scaled"])
def test_compare_stores_frozen_weights_only_if_they_differ(work, way):
    work.write("train.py", ADAPTED)

    result = work.report("compare", "--out", "out", "python train.py -", f"python train.py {way}")

    if way == "scaled":
        assert (result["verdict"], result["first_divergence"]["name"]) == ("different", "0.weight")
    else:
        assert (result["verdict"], result["launches"]) == ("close", 3), result
        assert tensors_in(work, "out") == 0


@pytest.mark.slow
@pytest.mark.parametrize("copy", ["constant", "average"])
def test_compare_with_a_frozen_copy_of_a_trained_weight(work, copy):
    work.write("train.py", ADAPTED)

    result = work.report("compare", f"python train.py - {copy}", f"python train.py rounded {copy}")

    assert result["verdict"] == "close", result
