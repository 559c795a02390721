"""TensorFlow with Keras, and Julia. `tools/dev score` tries more of their ways to train."""

import pytest
from conftest import ROOT
from extra_environments import julia, tensorflow_python


def test_tensorflow(work):
    script = ROOT / "workloads" / "tensorflow" / "keras_fit.py"
    for out, *options in (["sound"], ["nudged", "--set", "NUDGE=1"]):
        result = work.run("record", "--out", out, *options, "--", tensorflow_python(), script)
        assert result.status == 0 and "recorded 9 steps" in result.stderr, result

    result = work.report("diff", "--exclude", "loss", "sound", "nudged")

    assert (result["verdict"], result["first_divergence"]["step"]) == ("different", 4), result
    assert {"dense_1.bias", "dense.kernel.momentum"} <= {row["name"] for row in result["differing"]}


def test_julia(work):
    program = julia()
    if program is None:
        pytest.skip("install julia, or micromamba so that it can be fetched")
    options = ("--startup-file=no", "-O0", "--compile=min")
    script = ROOT / "workloads" / "julia" / "train.jl"
    for out, *words in (["sound"], ["edited", "6"]):
        result = work.run("record", "--out", out, "--", program, *options, script, *words)
        assert result.status == 0, result

    first = work.report("diff", "sound", "edited")["first_divergence"]

    assert (first["step"], first["name"]) == (6, "layers.2.weight")
