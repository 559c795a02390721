"""Unmodified scripts: the steps are counted, the tensors named, and a fault is placed."""

from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parent / "scripts"

# name: steps, then the step, kind and name of the first divergence, then a final tensor's name
TORCH = {
    "shuffled_parameters": (5, 3, "gradient", "head.bias", "head.bias.exp_avg"),
    "two_optimizers": (6, 4, "gradient", "critic.weight", "generator.weight"),
    "closure": (5, 3, "loss", "loss", "body.0.weight"),
    "nested_optimizers": (5, 3, "gradient", "head.bias", "head.bias"),
    "accumulation_with_amp": (5, 3, "gradient", "head.bias", "head.bias.momentum_buffer"),
    "manual": (5, 3, "parameter", "head.bias", "body.1.running_mean"),
    "manual_after_an_optimizer": (13, 11, "parameter", "head.bias", "head.bias"),
    "replaced_tensors": (5, 5, "parameter", "weights", "weights"),
    "functional": (5, 3, "parameter", "layers.bias", "layers.weight"),
    "sparse_and_strided": (5, 3, "gradient", "head.bias", "head.bias"),
    "compiled": (5, 3, "gradient", "head.bias", "head.weight"),
    "compiled_step": (5, 3, "loss", "loss", "head.weight"),
    "scripted": (5, 3, "gradient", "head.bias", "head.weight"),
    "forked_workers": (5, 3, "loss", "loss", "head.weight"),
    "spawned_workers": (5, 3, "loss", "loss", "head.weight"),
    "spawned_child": (5, 3, "gradient", "head.bias", "head.weight"),
    "merged_by_the_parent": (5, 3, "gradient", "head.bias", "merged.bias"),
    "probing_before_the_update": (5, 3, "gradient", "head.bias", "head.bias"),
    "average_of_weights": (5, 3, "parameter", "average.head.bias", "average.head.bias"),
    "edit_after_training": (5, 5, "parameter", "frozen.weight", "frozen.weight"),
}
JAX = {
    "donated": (5, 3, "loss", "loss", "opt_state.0.mu.w"),
    "eager": (5, 3, "gradient", "params.b", "params.w"),
    "separate_update": (5, 3, "loss", "loss.1", "opt_state.0.trace.w"),
    "ahead_of_time": (5, 3, "parameter", "params.b", "params.w"),
    "with_a_teacher": (5, 3, "parameter", "student.b", "student.w"),
    "scanned": (1, 1, "parameter", "init.b", "init.w"),
    "edit_after_training": (5, 5, "buffer", "average.b", "average.w"),
    "average_on_the_host": (5, 5, "buffer", "trainer.average.b", "trainer.average.w"),
    "statistics_touched_between_steps": (5, 3, "buffer", "statistics.mean", "statistics.mean"),
    "linen": (5, 3, "loss", "loss", "state.batch_stats.BatchNorm_0.mean"),
    "nnx_jitted": (5, 3, "loss", "loss", "linear.kernel"),
    "nnx_eager": (5, 3, "loss", "loss", "norm.mean"),
}
TRAININGS = {("torch", name): TORCH[name] for name in TORCH} | {
    ("jax", name): JAX[name] for name in JAX
}
# Those in which watching is most likely to disturb: they are also run plainly.
ALSO_PLAIN = {
    "accumulation_with_amp",
    "compiled_step",
    "manual",
    "forked_workers",
    "donated",
    "nnx_jitted",
}


def record(work, out, framework, *words):
    command = ["python", SCRIPTS / f"{framework}_trainings.py", *words]
    result = work.run("record", "--profile", "none", "--out", out, "--", *command)
    assert result.status == 0, result
    return (work.folder / out / "output.log").read_text()


@pytest.mark.parametrize(("framework", "name"), TRAININGS)
def test_fault_is_placed(work, framework, name):
    steps, step, kind, tensor, in_final_state = TRAININGS[framework, name]
    log = record(work, "sound", framework, name)
    record(work, "faulty", framework, name, "fault")

    result = work.report("diff", "sound", "faulty")

    assert (result["verdict"], result["steps"]) == ("different", steps), result
    first = result["first_divergence"]
    assert (first["step"], first["kind"], first["name"]) == (step, kind, tensor), result
    assert first["at_exit"] == (name in ("edit_after_training", "average_on_the_host"))
    rows = {row["name"]: row for row in result["differing"]}
    assert rows[in_final_state]["mismatched"] > 0, result
    assert name != "merged_by_the_parent" or "head.bias" in rows
    assert result["skipped"] == []
    assert ("count as one step" in " ".join(result["warnings"])) == (name == "scanned")
    assert "traindiff:" not in log and "traindiff/agent" not in log
    if name in ALSO_PLAIN:
        plain = work.execute("python", SCRIPTS / f"{framework}_trainings.py", name)
        assert plain.stdout.startswith("digest") and plain.stdout in log


def test_what_never_reaches_the_final_state_does_not_count(work):
    record(work, "sound", "torch", "harmless_differences")
    record(work, "faulty", "torch", "harmless_differences", "fault")

    result = work.report("diff", "sound", "faulty")

    assert (result["verdict"], result["steps"]) == ("identical", 5), result


def test_the_model_of_an_earlier_fold_is_seen_a_last_time(work):
    record(work, "sound", "torch", "folds")
    record(work, "faulty", "torch", "folds", "fault")

    result = work.report("diff", "sound", "faulty")

    assert result.status == 1 and result["first_divergence"]["name"] == "finished.1.bias", result
