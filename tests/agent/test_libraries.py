"""A line is blamed in the user's own files, however those and the libraries were installed."""

import json

import pytest

DRAWING = "import random\ndef draw():\n    return random.Random().random()\n"
TRAINING = "import noise\nopen('model.txt', 'w').write(str(noise.draw()))\n"


def blamed(work, *command, env):
    result = work.report("check", "--profile", "none", "--", *command, env=env)
    assert result["verdict"] == "different", result
    return result["causes"][0]["file"].rpartition("/")[2], result["causes"][0]["line"]


def install_as_editable(work, project, record=""):
    origin = {"url": project.as_uri(), "dir_info": {"editable": True}}
    work.write("../site-packages/noise-1.dist-info/direct_url.json", json.dumps(origin))
    work.write("../site-packages/noise-1.dist-info/RECORD", record)
    return {"PYTHONPATH": f"{work.root / 'site-packages'}:{project}"}


@pytest.mark.parametrize("file", ["noise.py", "noise/__init__.py"])
@pytest.mark.parametrize("folder", [".", "vendor"])
def test_pip_target(work, folder, file):
    work.write(f"{folder}/{file}", DRAWING)
    work.write("train.py", f"import sys; sys.path.append({folder!r}); " + TRAINING)
    assert blamed(work, "python", "train.py", env={})[1] == 3

    work.write(f"{folder}/noise-1.dist-info/RECORD", f"{file},sha256=x,1\n../../bin/noise,,\n")
    assert blamed(work, "python", "train.py", env={}) == ("train.py", 2)


def test_an_editable_library(work):
    env = install_as_editable(work, work.write("../a checkout/noise.py", DRAWING).resolve().parent)
    work.write("train.py", TRAINING)
    assert blamed(work, "python", "train.py", env=env) == ("train.py", 2)


@pytest.mark.parametrize("start", ["in its folder", "by path", "as a module", "as its command"])
def test_an_editable_project_of_the_users_own(work, start):
    project = work.folder if start == "in its folder" else work.root / "project"
    work.write(project / "noise.py", DRAWING)
    work.write(project / "app" / "__init__.py", TRAINING)
    work.write(project / "app" / "__main__.py", "")
    env = install_as_editable(work, project, record="../bin/train,,\n")
    words = {
        "in its folder": [work.write("../elsewhere.py", TRAINING)],
        "by path": [work.write(project / "train.py", TRAINING)],
        "as a module": ["-m", "app"],
        "as its command": [work.write("../bin/train", TRAINING)],
    }
    assert blamed(work, "python", *words[start], env=env) == ("noise.py", 3)


@pytest.mark.parametrize("prefix", ["../compiled", "compiled", "../pycache"])
def test_bytecode_under_a_prefix_is_no_result_and_no_leftover(work, prefix):
    work.write("noise.py", "def draw():\n    return 4\n")
    work.write("train.py", TRAINING)
    env = {"PYTHONPYCACHEPREFIX": str((work.folder / prefix).resolve())}

    same = work.report("check", "--", "python", "train.py", env=env)
    assert (same["verdict"], same["launches"], same["files"]) == ("identical", 2, 1), same
    assert same["warnings"] == same["skipped"] == []

    work.write("noise.py", "def draw():\n    return open('/dev/urandom', 'rb').read(8)\n")
    other = work.report("check", "--", "python", "train.py", env=env)
    assert other["verdict"] == "different" and ".pyc" not in other.text, other
