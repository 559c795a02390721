"""The GitHub action, the release workflow and the GitLab example."""

import shutil

import pytest
import yaml
from conftest import ROOT
from extra_environments import optional_conda_program
from manual import blocks

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def test_actionlint_accepts_them(work):
    actionlint = optional_conda_program("actionlint", "actionlint")
    if actionlint is None:
        pytest.skip("it needs actionlint, or micromamba to fetch it")
    shutil.copytree(ROOT / ".github", work.folder / ".github")
    shutil.copy(ROOT / "action.yml", work.folder)
    (work.folder / ".git").mkdir()
    # actionlint looks into the steps of workflows only, so the action's are put into one.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    job["outputs"] = {name: output["value"] for name, output in ACTION["outputs"].items()}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    work.write(".github/workflows/steps.yml", yaml.safe_dump(steps))
    (example,) = (text for text in blocks(ROOT / "docs/guide/ci.md", "yaml") if "uses:" in text)
    work.write(".github/workflows/example.yml", example.replace("OWNER/traindiff@TAG", "./"))

    path = f"{actionlint.parent}:{work.environment['PATH']}"  # It runs shellcheck, if it finds it.
    process = work.execute(actionlint, env={"PATH": path})

    assert process.returncode == 0, process.stdout + process.stderr


def run_action(work, **inputs):
    files = {
        name: work.write(f"../{name}", "") for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")
    }
    for step in ACTION["runs"]["steps"]:
        variables = {
            name: inputs.get(value.removeprefix("${{ inputs.").removesuffix(" }}"), "")
            for name, value in step["env"].items()
        }
        variables |= {**files, "RUNNER_TEMP": work.root}
        process = work.execute("bash", "-eo", "pipefail", "-c", step["run"], env=variables)
    return process.returncode, *(file.read_text() for file in files.values())


def test_the_action_reports_and_fails_the_job(work):
    gate = {"baseline": "my baselines/", "run": "native_training 3"}
    options = "--set 'NOTE=$(touch executed) b'"

    assert run_action(work, **gate)[0] == 2
    status, outputs, summary = run_action(work, **gate, options=f"--update {options}")
    assert status == 0 and "verdict=identical" in outputs and "traindiff: identical" in summary
    status, outputs, summary = run_action(work, **gate | {"run": "native_training 4"})
    assert status == 1 and "verdict=different" in outputs and "First difference" in summary
    assert not (work.folder / "executed").exists()
    assert run_action(work)[0] == run_action(work, **gate, suite="gate.yaml")[0] == 2


def test_the_gitlab_job_leaves_the_files_that_it_names(work):
    job = yaml.safe_load((ROOT / "configs/gitlab-ci.yml").read_text())["reproducible"]
    work.write("train.py", "import os\nos.execvp('native_training', ['native_training', '3'])")
    work.run("check", "--baseline", "baselines/", "--update", "--", "python", "train.py")

    assert work.execute("sh", "-c", job["script"][-1]).returncode == 0

    for name in (*job["artifacts"]["paths"], job["artifacts"]["reports"]["junit"]):
        assert "matches baselines/" in (work.folder / name).read_text()
