"""`compare --copy-init` between real frameworks. A fixed tolerance spares most tests the reruns."""

import shlex

import pytest
from conftest import SCRIPTS
from support import QUICK_XLA

FIXED = ("--rtol", "1e-4", "--atol", "1e-6")


def compare(work, a, b, *options):
    torch, jax = (shlex.quote(str(SCRIPTS / f"parity_{name}.py")) for name in ("torch", "jax"))
    return work.report(
        "compare",
        "--copy-init",
        *options,
        f"python {torch} {a}",
        f"python {jax} {b}",
        env=QUICK_XLA,
    )


def layouts(result):
    return {row["a"]: (row["b"], row["layout"]) for row in result["tables"]["map"]}


@pytest.mark.slow
def test_bare_tensors_get_their_layouts_from_their_use(work):
    result = compare(work, "bare", "bare", *FIXED)
    assert (result["verdict"], result["steps"], result["launches"]) == ("close", 4, 3), result
    assert layouts(result) == {
        "w1": ("params.w", "transpose 1 0"),
        "b1": ("params.b", None),
        "w2": ("params.a", "transpose 1 0"),
    }


@pytest.mark.slow
def test_branches_in_another_order_are_sorted_out_and_an_epsilon_is_found(work):
    result = compare(work, "gated", "gated 0 1e-6", *FIXED)
    first = result["first_divergence"]
    assert (result.status, first["kind"], first["name"]) == (1, "activation", "norm"), result
    assert result["skipped"] == []
    cause = result["causes"][0]
    assert (cause["status"], cause["part"]["settings"][0]["name"]) == ("proved", "eps"), result
    assert layouts(result)["gate.weight"][0] == "params.params.Dense_1.kernel"
    step = result["tables"]["steps"][0]
    assert abs(step["eval_loss_a"] - step["eval_loss_b"]) < 1e-3


@pytest.mark.slow
def test_dropout_on_both_sides_cannot_be_judged(work):
    result = compare(work, "gated 0.2", "gated 0.2", "--steps", "1", *FIXED)
    assert result["verdict"] == "inconclusive" and "dropout" in result["headline"], result


@pytest.mark.slow
def test_micro_batches_match_devices_and_a_stack_matches_layers(work):
    result = compare(work, "stacked", "stacked", *FIXED)
    assert (result["verdict"], result["skipped"]) == ("close", []), result
    assert layouts(result)["4.weight"][0] == "params.kernel[2:3]"


def compare_in_pytorch(work, a, b, *options):
    script = shlex.quote(str(SCRIPTS / "parity_torch.py"))
    return work.report("compare", *options, f"python {script} {a}", f"python {script} {b}")


@pytest.mark.slow
def test_an_op_in_place_runs_once_when_the_weights_are_replaced(work):
    result = compare_in_pytorch(work, "in_place plus", "in_place add_", "--copy-init", *FIXED)
    assert result.status == 0, result


@pytest.mark.slow
def test_a_doubled_rate_is_found_in_low_precision(work):
    result = compare_in_pytorch(work, "low_precision 0.01", "low_precision 0.02")
    assert (result.status, result["first_divergence"]["step"]) == (1, 1), result


@pytest.mark.slow
def test_a_libtorch_workload_is_close_to_its_flax_twin(work):
    result = work.report(
        "compare", "--copy-init", "--perturb-init", "--steps", "3", "criteo1tb", "criteo1tb_jax"
    )
    assert result["verdict"] == "close", result
    kinds = {row["kind"] for row in result["tables"]["layers"]}
    assert kinds >= {"input", "output", "loss", "gradient", "update", "logged"}
