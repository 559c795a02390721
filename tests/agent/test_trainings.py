"""The adapters count steps, name tensors and place a fault, within the training's own process."""

import json

import pytest
from conftest import AGENT, SCRIPTS, Workspace
from support import made_once
from trainings import ALSO_PLAIN, NEED_OWN_PROCESS, TRAININGS, assert_fault_is_placed

IN_PROCESS = [key for key in TRAININGS if key[1] not in NEED_OWN_PROCESS]
OTHERS = {"torch": ["harmless_differences", "folds"], "jax": []}


@pytest.fixture
def results(tmp_path_factory):
    def train(framework, root):
        work = Workspace(root)
        names = [name for key, name in IN_PROCESS if key == framework] + OTHERS[framework]
        env = {"PYTHONPATH": f"{work.environment['PYTHONPATH']}:{AGENT}"}
        for mode, chosen in (("watched", names), ("plain", ALSO_PLAIN.intersection(names))):
            script = SCRIPTS / "marked_pairs.py"
            process = work.execute("python", script, mode, framework, *chosen, env=env)
            work.write(f"{mode}.errors", process.stderr)

    def of(framework, file):
        root = made_once(tmp_path_factory, framework, lambda root: train(framework, root))
        errors = (root / "work" / "watched.errors").read_text()
        assert (root / "work" / file).exists() and "traindiff:" not in errors, errors
        return (root / "work" / file).read_text()

    return of


@pytest.mark.parametrize(("framework", "name"), IN_PROCESS)
def test_fault_is_placed(results, framework, name):
    assert_fault_is_placed(json.loads(results(framework, f"{name}.json")), framework, name)


@pytest.mark.parametrize(("framework", "name"), [key for key in IN_PROCESS if key[1] in ALSO_PLAIN])
def test_watching_changes_no_bit(results, framework, name):
    plain = results(framework, f"{name}.plain")
    assert plain.startswith("digest") and results(framework, f"{name}.watched").startswith(plain)


def test_what_never_reaches_the_final_state_does_not_count(results):
    report = json.loads(results("torch", "harmless_differences.json"))
    assert (report["verdict"], report["steps"]) == ("identical", 5), report


def test_the_model_of_an_earlier_fold_is_seen_a_last_time(results):
    report = json.loads(results("torch", "folds.json"))
    assert report["first_divergence"]["name"] == "finished.1.bias", report
