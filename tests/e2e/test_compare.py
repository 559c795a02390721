"""The verdicts of `compare`, on a native program whose launches take milliseconds."""

from pathlib import Path

import pytest
from support import slow_but


def compare(work, a="", b="", *options):
    return work.report("compare", *options, f"parity_training {a}", f"parity_training port=1 {b}")


def place(result):
    first = result["first_divergence"]
    return first["step"], first["kind"], first["name"]


def test_a_port_is_matched_by_value_and_is_close(work):
    result = compare(work)
    assert (result.status, result["verdict"], result["steps"]) == (0, "close", 10), result
    assert result["tables"]["map"][0] == {
        "a": "first.weight",
        "b": "first_dense.kernel",
        "layout": "transpose 1 0",
        "matched_by": "value",
    }
    assert 0 < result["max_abs"] < 1e-5
    assert {row["kind"] for row in result["differing"]} == {"parameter", "optimizer"}
    last = result["tables"]["steps"][-1]
    assert last["eval_loss_b"] == last["loss_b"] == pytest.approx(last["loss_a"], rel=1e-5)
    assert last["gradient_norm_a"] == pytest.approx(last["gradient_norm_b"], rel=1e-5)


def test_equal_bits_need_no_reruns(work):
    result = work.report("compare", "parity_training", "parity_training")
    assert (result["verdict"], result["launches"]) == ("identical", 2), result


def test_other_initial_weights_are_a_difference_until_they_are_copied(work):
    own = compare(work, "", "seed=2")
    assert place(own) == (0, "parameter", "first.weight") and own.status == 1, own
    assert "--copy-init" in own["causes"][0]["fix"]
    assert compare(work, "", "seed=2", "--copy-init")["verdict"] == "close"


@pytest.mark.parametrize("seed", slow_but(range(3), range(12)))
def test_sound_ports_are_close_whether_or_not_a_relu_flips(work, seed):
    result = compare(work, *[f"hidden=1500 rate=0.002 data={seed}"] * 2)
    assert result["verdict"] == "close", result


@pytest.mark.parametrize(
    ("bug", "where", "cause"),
    [
        ("loss_scale=2", (1, "loss", "loss"), "constant factor"),
        ("rate=0.101", (1, "parameter", "first.weight"), "constant factor"),
        ("momentum=0.89", (2, "parameter", "first.weight"), "momentum"),
        ("leak=0.0001", (1, "loss", "loss"), "forward pass"),
        ("other_data_at=4", (4, "loss", "loss"), "batches differ"),
        ("nan_at=3", (3, "loss", "loss"), "side B produces NaN"),
        ("eval_offset=0.001", (1, "loss", "eval_loss"), "logged value"),
    ],
)
def test_a_bug_is_found_at_its_place(work, bug, where, cause):
    result = compare(work, "", bug)
    assert (result.status, place(result)) == (1, where), result
    assert cause in result["causes"][0]["summary"]
    assert result["causes"][0]["status"] == "likely"


LONG_SUMS = "terms=2000 steps=3"


def test_state_that_magnifies_rounding_is_allowed_for(work):
    result = compare(work, LONG_SUMS, LONG_SUMS)
    assert result["verdict"] == "close" and "magnifies rounding" in result.text, result
    assert "magnifies rounding" not in compare(work).text


@pytest.mark.parametrize(
    ("bug", "where"),
    [
        ("state_offset=0.005", (1, "optimizer", "first.weight.root")),
        ("rate=0.1001", (1, "parameter", "first.weight")),
        ("momentum=0.899", (2, "parameter", "first.weight")),
    ],
)
def test_magnified_rounding_hides_no_small_bug(work, bug, where):
    result = compare(work, LONG_SUMS, f"{LONG_SUMS} {bug}")
    assert (result.status, place(result)) == (1, where), result


def test_other_sizes_are_another_parameter_list(work):
    result = compare(work, "", "hidden=40", "--copy-init")
    assert place(result) == (0, "parameter", "first.weight"), result
    assert "parameter lists differ" in result["causes"][0]["summary"]


def test_a_shorter_run_is_not_close(work):
    result = compare(work, "", "steps=7")
    assert result["verdict"] == "different" and "A takes 10 steps and B 7" in result.text, result
    assert compare(work, "", "steps=7", "--steps", "7")["verdict"] == "close"


def test_a_side_of_one_step_is_not_close(work):
    assert compare(work, "", "steps=1")["verdict"] == "different"


def test_a_long_training_is_cut_short_and_says_so(work):
    result = compare(work, *["steps=500 rate=0.001"] * 2)
    assert (result["verdict"], result["steps"]) == ("close", 100), result
    assert "after step 100" in " ".join(result["skipped"])


def test_chaos_is_inconclusive_from_its_step_on(work):
    result = compare(work, *["gain=12 rate=0.5 steps=20"] * 2)
    assert (result.status, result["verdict"]) == (2, "inconclusive"), result
    assert "noise is too large for a comparison from step" in result["headline"]


def test_nan_on_both_sides_is_inconclusive(work):
    result = compare(work, "nan_at=3", "nan_at=3")
    assert result["verdict"] == "inconclusive" and "NaN" in result["headline"], result


def test_perturbing_shows_what_a_zero_head_hides(work):
    sides = ("zero_head=1 steps=1", "zero_head=1 steps=1 leak=0.1")
    assert place(compare(work, *sides))[1] == "gradient"
    assert place(compare(work, *sides, "--perturb-init")) == (1, "loss", "loss")
    assert compare(work, "zero_head=1", "zero_head=1", "--perturb-init")["verdict"] == "close"


def test_a_fixed_tolerance_stands_in_for_the_noise(work):
    loose = compare(work, "", "rate=0.10001", "--rtol", "0.01", "--atol", "0.001")
    assert (loose["verdict"], loose["launches"]) == ("close", 2), loose
    assert compare(work, "", "", "--atol", "0")["verdict"] == "different"


@pytest.mark.parametrize("side", ["A", "B"])
def test_a_side_that_crashes_is_an_error_with_its_last_lines(work, side):
    result = compare(work, *(("crash_at=5", "") if side == "A" else ("", "crash_at=5")))
    assert (result.status, result["verdict"]) == (2, "error"), result
    assert f"command {side}" in result.text and "out of patience" in result["output_tail"]


def test_a_command_that_trains_nothing_is_inconclusive(work):
    result = work.report("compare", "parity_training", "true")
    assert result["verdict"] == "inconclusive" and "no training step" in result["error"], result


def test_a_square_layout_is_settled_by_a_run_or_refused(work):
    sound = compare(work, "hidden=24", "hidden=24 seed=2", "--copy-init")
    assert sound["verdict"] == "close", sound
    assert sound["tables"]["map"][0]["layout"] == "transpose 1 0"


def test_a_map_overrides_what_is_inferred(work):
    inferred = compare(work, "", "seed=2", "--copy-init")
    path = Path(inferred["notes"][-1].rpartition(": ")[2])
    again = compare(work, "", "seed=2", "--copy-init", "--map", path)
    assert {row["matched_by"] for row in again["tables"]["map"]} == {"map"}, again
    assert again["verdict"] == "close"
    work.write("wrong.map", "first.weight = first_dense.kernel | flip 0 | transpose")
    assert compare(work, "", "seed=2", "--copy-init", "--map", "wrong.map").status == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frist.weight = first_dense.kernel", "my.map:1: side A has no tensor 'frist.weight'; did"),
        ("\nfirst.weight first_dense.kernel", "my.map:2: expected '='"),
        ("first.weight = head_dense.kernel", "not the same number of values"),
        ("first.weight[:8] = first_dense.kernel[:, :8]", "maps only part of first.weight"),
        ("first.weight = kernel", "may be first_dense.kernel and head_dense.kernel"),
        ("first.weight = first_dense.kernel | transpose 0 2", "does not fit the shape [24, 48]"),
    ],
)
def test_a_bad_map_names_its_line_and_cause(work, text, message):
    (work.folder / "my.map").write_text(text)
    result = compare(work, "", "", "--map", "my.map")
    assert result.status == 2 and message in result["error"], result


def test_exact_takes_no_option_that_loosens_it(work):
    result = compare(work, "", "", "--exact", "--rtol", "1")
    assert (result.status, result["launches"]) == (2, 0), result


MASKED = """
    import sys
    import numpy as np, traindiff
    from traindiff.marks import Mark

    training, w = Mark(), np.linspace(1, 2, 16)
    training.begin(w=w)
    for step in range(3):
        w *= 0.9
        training.step(w.sum(), w=w)
        traindiff.log("scores", np.array([-np.inf, float(sys.argv[1])]))
    for _ in sys.argv[2:]:
        traindiff.log("scores", np.zeros(2))
"""


def test_an_infinity_does_not_hide_the_values_beside_it(work):
    work.write("train.py", MASKED)
    result = work.report("compare", "--atol", "1e-6", "python train.py 1", "python train.py 5")
    assert (result.status, result["first_divergence"]["name"]) == (1, "scores"), result


def test_values_that_one_side_logs_beyond_the_others_are_listed(work):
    work.write("train.py", MASKED)
    result = work.report("compare", "--atol", "1e-6", "python train.py 1", "python train.py 1 more")
    assert "the last 1 value of scores, which only B logs" in result["skipped"], result
