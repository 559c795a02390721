"""What a wheel adds to an installation. `tools/dev score installs` builds real ones."""

import shutil
import sys

import pytest
from conftest import BIN, ROOT


@pytest.fixture
def python_with_wheel(work):
    package = shutil.copytree(ROOT / "packaging/traindiff", work.root / "site/traindiff")
    (package / "_installed").symlink_to(BIN.parent)
    environment = {"PYTHONPATH": str(package.parent)}
    return lambda code, *words: work.execute(sys.executable, "-c", code, *words, env=environment)


def test_the_api_works_in_a_script_that_was_not_launched(python_with_wheel):
    process = python_with_wheel(
        "import numpy, traindiff\n"
        "traindiff.log('loss', 1.0)\n"
        "for value in (1.0, 2.0):\n"
        "    print(traindiff.compare_models([numpy.ones(2)], [numpy.full(2, value)]).verdict)"
    )

    assert process.stdout.split() == ["identical", "different"], process.stderr


def test_the_command_becomes_the_program(python_with_wheel):
    process = python_with_wheel(
        "from traindiff._program import main; main()", "run", "--", "sh", "-c", "exit 7"
    )

    assert process.returncode == 7, process.stderr
