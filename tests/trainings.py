"""What traindiff is to say of each training in scripts/torch_trainings.py and jax_trainings.py."""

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
    "inside_backward": (5, 3, "gradient", "head.bias", "head.bias.exp_avg"),
    "trainer_of_bare_tensors": (10, 5, "gradient", "trainer.first", "trainer.first"),
    "offloaded": (5, 3, "gradient", "head.bias", "head.bias.master"),
    "fused_under_a_scaler": (5, 3, "gradient", "bias", "bias.exp_avg"),
    "edit_after_training": (5, 5, "parameter", "frozen.weight", "frozen.weight"),
}
JAX = {
    "donated": (5, 3, "loss", "loss", "opt_state.0.mu.w"),
    "eager": (5, 3, "gradient", "params.b", "params.w"),
    "last_update_then_dropped": (5, 5, "parameter", "model.0", "model.0"),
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


# These start processes; and TorchScript optimises a function only once it has run a few times.
NEED_OWN_PROCESS = {"spawned_child", "spawned_workers", "merged_by_the_parent", "scripted"}


def assert_fault_is_placed(report, framework, name):
    steps, step, kind, tensor, in_final_state = TRAININGS[framework, name]
    assert (report["verdict"], report["steps"]) == ("different", steps), report
    first = report["first_divergence"]
    assert (first["step"], first["kind"], first["name"]) == (step, kind, tensor), report
    assert first["at_exit"] == (name in ("edit_after_training", "average_on_the_host"))
    rows = {row["name"]: row for row in report["differing"]}
    assert rows[in_final_state]["mismatched"] > 0, report
    assert name != "merged_by_the_parent" or "head.bias" in rows
    assert report["skipped"] == []
    assert ("count as one step" in " ".join(report["warnings"])) == (name == "scanned")
