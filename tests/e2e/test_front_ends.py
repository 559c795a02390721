"""TensorFlow with Keras, and Julia. `tools/dev score` tries more of their ways to train."""

import json

import pytest
from conftest import ROOT
from extra_environments import julia, tensorflow_python


def test_tensorflow(work):
    script = ROOT / "workloads" / "tensorflow" / "keras_fit.py"
    work.write(
        "twice.py",
        f"""
        import json, os, runpy, keras
        from traindiff import marks
        for label, nudge in (("sound", ""), ("nudged", "1")):
            os.environ["NUDGE"] = nudge
            keras.backend.clear_session()
            with marks.mark(label):
                keras.utils.set_random_seed(0)
                runpy.run_path({str(script)!r})
        print(json.dumps(marks.compare("sound", "nudged").report))
        """,
    )

    result = work.run("run", "--", tensorflow_python(), "twice.py")

    assert result.status == 0, result
    report = json.loads(result.stdout.splitlines()[-1])
    assert (report["steps"], report["first_divergence"]["step"]) == (9, 4), report
    assert {"dense_1.bias", "dense.kernel.momentum"} <= {row["name"] for row in report["differing"]}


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
    unseeded = work.report("check", "--profile", "none", "--", program, *options, script)
    assert [cause["id"] for cause in unseeded["causes"]] == ["unseeded-rng"], unseeded
