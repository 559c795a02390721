"""Forward passes and fits are steps for `check`, `explain`, `bisect`, `sweep` and baselines."""

import base64
import json

import numpy as np
import pytest
from checkpoints import digest
from conftest import ROOT, SCRIPTS
from support import QUICK_XLA, line_of

SERVED = SCRIPTS / "served_model.py"
ONNX = SCRIPTS / "onnx_model.py"
ESTIMATORS = ROOT / "workloads" / "inference" / "estimators"

EVALUATING = """
    import os, sys, torch
    torch.manual_seed(0)
    model, x = torch.nn.Linear(3, 1), torch.randn(4, 3)
    def evaluate(moment):
        if "SKIP" not in os.environ:
            with torch.no_grad():
                model(x + os.getpid() * (moment in sys.argv))
    for _ in range(5):
        evaluate("before")
    for step in range(1, 5):
        model(x).sum().backward()
        with torch.no_grad():
            model.weight -= model.weight.grad / 10
        evaluate(f"after-{step}")
"""


def first_of(result):
    first = result["first_divergence"]
    return first["step"], first["kind"], first["name"]


@pytest.mark.slow
def test_a_replay_finds_the_first_layer_that_differs(work):
    result = work.report("check", "--", "python", SERVED, "drift")
    assert first_of(result) == (1, "activation", "blocks.1.out"), result
    assert "whose weights differ" in " ".join(result["notes"]) and result["max_abs"] > 0


def test_outputs_count_in_a_check_and_against_a_baseline(work):
    written = work.report("check", "--baseline", "b", "--update", "--", "python", ONNX)
    assert (written["verdict"], written["steps"]) == ("identical", 2), written
    for options in ([], ["--baseline", "b"]):
        result = work.report("check", *options, "--", "python", ONNX, "drift")
        assert first_of(result) == (2, "output", "InferenceSession.y"), result


@pytest.mark.slow
def test_a_limit_stops_at_a_pass_whatever_the_script_may_do_later(work):
    work.write("wordy.py", f"optimizer = None\n{ONNX.read_text()}")
    for script, launches in ((ONNX, 2), ("wordy.py", 3)):
        result = work.report("check", "--steps", "2", "--", "python", script, "alone")
        assert (result.status, result["steps"], result["launches"]) == (0, 2, launches), result


def test_a_tolerance_for_final_states_does_not_pass_outputs(work):
    for name in "ab":
        work.run("record", "--out", name, "--", "python", ONNX, "drift")
    assert work.report("diff", "--atol", "1e-12", "a", "b")["verdict"] == "different"


@pytest.mark.slow
def test_an_evaluation_counts_toward_the_step_that_follows_it(work):
    work.write("train.py", EVALUATING)
    result = work.report("check", "--", "python", "train.py", "after-4")
    assert (result["steps"], *first_of(result)) == (4, 4, "output", "Linear"), result


@pytest.mark.slow
def test_two_commands_are_no_resume_so_their_evaluations_count(work):
    work.write("train.py", EVALUATING)

    result = work.report("compare", "--exact", "python train.py", "python train.py before")

    assert result["verdict"] == "different", result


@pytest.mark.slow
def test_an_evaluation_before_the_training_counts_and_is_no_step(work):
    work.write("train.py", EVALUATING)
    result = work.report("check", "--", "python", "train.py", "before")
    assert (result["steps"], *first_of(result)) == (4, None, "output", "Linear"), result
    limited = work.report("check", "--steps", "2", "--", "python", "train.py")
    assert (limited["verdict"], limited["steps"]) == ("identical", 2), limited


def as_version_1(baseline):
    """Of a run with no forward pass, as that version recorded none."""
    lines = [" ".join(each.split()) for each in baseline.read_text().splitlines()]
    lines = ["traindiff baseline 1", *(it for it in lines[1:-1] if it and it[0] != "#")]
    text = "".join(line + "\n" for line in lines)
    baseline.write_text(f"{text}end {checksum_of(text)}\n")


def checksum_of(text):
    whole = bytes.fromhex(digest(np.frombuffer(text.encode(), np.uint8)))
    return base64.urlsafe_b64encode(whole).decode()[:16]


@pytest.mark.slow
def test_what_an_earlier_release_stored_still_matches_a_run_that_evaluates(work):
    work.write("train.py", EVALUATING.replace("model(x).sum()", "model.forward(x).sum()"))
    command = ("--", "python", "train.py")
    work.run("check", "--baseline", "old", "--update", *command, env={"SKIP": "1"})
    work.run("record", "--out", "old-run", *command, env={"SKIP": "1"})
    work.run("record", "--out", "new-run", *command)
    assert work.run("check", "--baseline", "old", *command).status == 1
    assert work.run("diff", "old-run", "new-run").status == 1

    as_version_1(work.folder / "old")
    manifest = work.folder / "old-run" / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 1}))

    for words in (("check", "--baseline", "old", *command), ("diff", "old-run", "new-run")):
        result = work.report(*words)
        assert result.status == 0 and "forward passes" in " ".join(result["skipped"]), result


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "verdict", "steps"),
    [
        ("cache", "identical", 14),
        ("compiled", "identical", 4),
        ("compiled drift", "different", 4),
        ("threads", "identical", 0),
        ("threads drift", "different", 0),
        ("nan", "inconclusive", 4),
    ],
)
def test_ways_to_call_a_pytorch_model(work, words, verdict, steps):
    result = work.report("check", "--", "python", SERVED, *words.split())
    assert (result["verdict"], result["steps"]) == (verdict, steps), result


@pytest.mark.slow
def test_each_outermost_call_in_jax_is_one_step(work):
    result = work.report("check", "--", "python", SCRIPTS / "jax_models.py", env=QUICK_XLA)
    assert (result["verdict"], result["steps"], result["tensors"]) == ("identical", 14, 14), result


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["tensorflow", "jax", "torch"])
def test_keras(work, backend):
    from extra_environments import tensorflow_python

    work.write(
        "serve.py",
        """
        import os, keras, numpy as np
        keras.utils.set_random_seed(0)
        layers = [keras.layers.Dense(4, name="first"), keras.layers.Dense(2, name="second")]
        model, x = keras.Sequential([keras.Input((3,)), *layers]), np.ones((5, 3), "float32")
        model(x), model.predict_on_batch(x)
        layers[1].bias.assign([0, os.getpid()])
        model.predict(x, verbose=0)
        """,
    )
    env = {"KERAS_BACKEND": backend}
    result = work.report("check", "--", tensorflow_python(), "serve.py", env=env)
    assert first_of(result) == (3, "activation", "second"), result


@pytest.mark.slow
def test_the_first_tree_that_differs_is_named(work):
    work.write(
        "fit.py",
        """
        import os, lightgbm, numpy as np
        x = np.random.default_rng(0).normal(size=(100, 3))
        rates = lightgbm.reset_parameter(learning_rate=[0.1, 0.1, 1 / os.getpid(), 0.1])
        lightgbm.train({"verbose": -1}, lightgbm.Dataset(x, x[:, 0]), 4, callbacks=[rates])
        """,
    )
    result = work.report("check", "--", "python", "fit.py")
    assert first_of(result) == (1, "parameter", "Booster.tree.2"), result


@pytest.mark.slow
def test_seeded_estimators_repeat_with_workers_and_threads(work):
    work.write(
        "fit.py",
        """
        import os, sys, lightgbm, xgboost, numpy as np
        from sklearn import ensemble, linear_model, model_selection, pipeline, preprocessing
        x = np.random.RandomState(0).normal(size=(100, 3))
        y = np.where(x[:, 0] > x[:, 1], "yes", "no")
        ridge = linear_model.RidgeClassifier()
        steps = pipeline.make_pipeline(preprocessing.StandardScaler(), ridge)
        grid = {"ridgeclassifier__alpha": [0.1, 1, 10]}
        model_selection.GridSearchCV(steps, grid, n_jobs=2).fit(x, y).predict(x)
        ensemble.HistGradientBoostingClassifier(max_iter=3).fit(x, y)
        lightgbm.LGBMClassifier(n_estimators=3, verbose=-1).fit(x, y).predict_proba(x)
        xgboost.XGBRegressor(n_estimators=3).fit(x, x[:, 0]).predict(x)
        forest = ensemble.ExtraTreesClassifier(5, n_jobs=2, random_state=0)
        forest.fit(x, y)
        forest.random_state = os.getpid() * ("drift" in sys.argv)
        model_selection.cross_val_score(forest, x + x[::-1], y, n_jobs=2)
        """,
    )
    result = work.report("check", "--profile", "none", "--", "python", "fit.py")
    assert (result["verdict"], result["steps"], result["leaned_on"]) == ("identical", 8, []), result
    drifting = work.report("check", "--", "python", "fit.py", "drift")
    assert drifting.status == 1 and "ExtraTrees" in drifting["first_divergence"]["name"], drifting


@pytest.mark.slow
def test_a_forest_with_no_seed_is_the_first_guess_at_its_line(work):
    result = work.report("check", "--profile", "none", "--", "python", ESTIMATORS / "forest.py")
    assert first_of(result)[2] == "RandomForestClassifier.estimators_.0.tree_", result
    assert [(it["id"], it["line"]) for it in result["causes"]] == [("unseeded-rng", 10)], result


@pytest.mark.slow
def test_bisect_names_the_variable_and_the_layer(work):
    script = SERVED.read_text().replace('"other_eps" in WORDS', '"EPS" in os.environ')
    work.write("serve.py", script)
    work.write("good.env", "A=1")
    work.write("bad.env", "A=2\nEPS=1")
    result = work.report(
        "bisect", "--good", "good.env", "--bad", "bad.env", "--", "python", "serve.py"
    )
    assert [cause["variables"] for cause in result["causes"]] == [["EPS"]], result
    assert first_of(result) == (1, "activation", "blocks.0.norm"), result


def batch_causes(result):
    return [cause for cause in result["causes"] if cause["id"] == "batch-dependence"]


@pytest.mark.slow
def test_a_sweep_tells_a_leak_from_rounding(work):
    leaky = work.report("sweep", "--", "python", ONNX, "leak")
    assert [it["status"] for it in batch_causes(leaky) if "leak" in it["summary"]] == ["proved"]
    sound = work.report("sweep", "--", "python", ONNX)
    assert all("leak" not in cause["summary"] for cause in batch_causes(sound)), sound
    outcomes = {row["change"]: row["outcome"] for row in sound["experiments"]}
    assert outcomes["batched with different rows"] == "same", sound


@pytest.mark.slow
def test_a_sweep_names_the_op_that_leaks(work):
    result = work.report("sweep", "--", "python", SERVED, "batch", "leak")
    (cause,) = batch_causes(result)
    assert (cause["op"], cause["line"]) == ("aten::mean", line_of(SERVED, "leak")), result


@pytest.mark.slow
def test_the_time_axis_of_a_recurrent_model_is_no_leak(work):
    work.write(
        "serve.py", "import torch\ntorch.manual_seed(0)\ntorch.nn.GRU(3, 4)(torch.randn(5, 2, 3))"
    )
    result = work.report("sweep", "--", "python", "serve.py")
    outcomes = {row["change"]: row["outcome"] for row in result["experiments"]}
    assert outcomes["batched with different rows"] == "same", result


@pytest.mark.slow
def test_a_result_that_holds_no_tensor_counts_too(work):
    work.write(
        "decode.py",
        """
        import os, torch
        class Tagger(torch.nn.Linear):
            def forward(self, x):
                return [["tag", os.getpid()]]
        Tagger(1, 1)(torch.ones(1))
        """,
    )
    assert first_of(work.report("check", "--", "python", "decode.py")) == (1, "output", "Tagger")


@pytest.mark.slow
def test_an_example_that_is_picked_for_display_counts_only_if_it_is_the_same(work):
    one = EVALUATING.replace("model(x + os", "model(x[:1] + os")
    work.write("shown.py", one)
    shown = work.report("check", "--", "python", "shown.py", "after-2", "after-4")
    assert shown.status == 0 and "single examples" in shown["skipped"][0], shown
    work.run("check", "--baseline", "b", "--update", "--", "python", "shown.py", "after-4")
    assert work.run("check", "--baseline", "b", "--", "python", "shown.py", "after-4").status == 0

    hook = "model.register_forward_hook(lambda _, __, y: y if y.requires_grad else y + os.getpid())"
    work.write("noisy.py", one.replace("for _ in range(5):", f"{hook}\n    for _ in range(0):"))
    assert work.report("check", "--", "python", "noisy.py")["verdict"] == "different"
