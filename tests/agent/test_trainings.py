"""The adapters count steps, name tensors and place a fault, within the training's own process."""

import json

import pytest
from conftest import SCRIPTS, Workspace
from support import QUICK_XLA, made_once
from trainings import NEED_OWN_PROCESS, TRAININGS, assert_fault_is_placed

IN_PROCESS = [key for key in TRAININGS if key[1] not in NEED_OWN_PROCESS]
OTHERS = {"torch": ["harmless_differences", "folds"], "jax": []}

pytestmark = pytest.mark.xdist_group("trainings")  # Other workers would only wait for these.


@pytest.fixture
def results(tmp_path_factory):
    def train(framework, root):
        work = Workspace(root)
        names = [name for key, name in IN_PROCESS if key == framework] + OTHERS[framework]
        script = SCRIPTS / "marked_pairs.py"
        # The agent is then loaded twice: by the launcher, and by the marks.
        command = ("traindiff", "run", "--profile", "none", "--", "python", script)
        process = work.execute(*command, framework, *names, env=QUICK_XLA)
        work.write("errors", process.stderr)

    def of(framework, name):
        folder = (
            made_once(tmp_path_factory, framework, lambda root: train(framework, root)) / "work"
        )
        errors = (folder / "errors").read_text()
        assert (folder / f"{name}.json").exists() and "traindiff:" not in errors, errors
        return json.loads((folder / f"{name}.json").read_text())

    return of


@pytest.mark.parametrize(("framework", "name"), IN_PROCESS)
def test_fault_is_placed(results, framework, name):
    assert_fault_is_placed(results(framework, name), framework, name)


def test_what_never_reaches_the_final_state_does_not_count(results):
    report = results("torch", "harmless_differences")
    assert (report["verdict"], report["steps"]) == ("identical", 5), report


def test_the_model_of_an_earlier_fold_is_seen_a_last_time(results):
    report = results("torch", "folds")
    assert report["first_divergence"]["name"] == "finished.1.bias", report
