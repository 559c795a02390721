"""A sound script gets no warning and no note, and a remark that matters is still made."""

import pytest
from conftest import SCRIPTS
from support import TWO_THREADS

TRAINING = """
import torch
torch.manual_seed(0)
torch.backends.cudnn.benchmark = True
net = torch.nn.Linear(2, 2)
optimizer = torch.optim.SGD(net.parameters(), 0.1)
net(torch.randn(3, 2)){rows}.sum().backward()
optimizer.step()
torch.save(net.state_dict(), "model.pt")
"""
SAVES = "\nopen('model.txt', 'w').write('1')\n"


def remarks_of(result):
    return [text for key in ("warnings", "notes", "skipped", "leaned_on") for text in result[key]]


def test_a_sound_training_gets_no_remark(work):
    work.write("train.py", TRAINING.format(rows=""))

    result = work.report("check", "--", "python", "train.py", env=TWO_THREADS)

    assert (result["verdict"], remarks_of(result)) == ("identical", []), result


@pytest.mark.slow
def test_deterministic_mode_is_named_where_an_op_may_need_it(work):
    work.write("train.py", TRAINING.format(rows="[torch.tensor([0, 0, 1])]"))

    result = work.report("check", "--", "python", "train.py", env=TWO_THREADS)

    (remark,) = remarks_of(result)
    assert "deterministic mode" in remark and "aten::index can vary" in remark


def test_explain_states_its_confidence_in_the_headline(work):
    result = work.report("explain", "--runs", "3", "--", "native_training", "2")

    assert (result["verdict"], remarks_of(result)) == ("identical", []), result
    assert "could have been missed (95% confidence" in result["headline"]


@pytest.mark.parametrize(
    ("script", "lines"),
    [
        ("kept = dict(os.environ); os.environ.clear(); os.environ.update(kept)", []),
        ("kept = dict(os.environ)\nos.environ.clear()\nos.environ.update(kept)", []),
        ("os.environ['PYTHONHASHSEED'] = '1'\nos.environ['PYTHONHASHSEED'] = '0'", []),
        ("os.environ['OPENBLAS_NUM_THREADS'] = '1'\nimport numpy", []),
        (
            "os.environ['OMP_NUM_THREADS'] = '1'\nimport torch\n"
            "kept = dict(os.environ)\nos.environ.clear()\nos.environ.update(kept)",
            [],
        ),
        ("del os.environ['PYTHONHASHSEED']\nos.environ['PYTHONHASHSEED'] = '1'", [3]),
        # NumPy started with the other value, though the variable ends as it began.
        (
            "os.environ['OPENBLAS_NUM_THREADS'] = '2'\nimport numpy\n"
            "os.environ['OPENBLAS_NUM_THREADS'] = '1'",
            [2],
        ),
        # The child's assignment changes nothing, and must not hide the parent's.
        (
            "os.environ['PYTHONHASHSEED'] = '1'\n"
            "if 'child' not in sys.argv: os.system('python train.py child')",
            [2],
        ),
    ],
)
def test_only_a_variable_that_really_changes_gets_a_warning(work, script, lines):
    work.write("train.py", "import os, sys\n" + script + SAVES)

    said = work.run("record", "--out", "run", "--", "python", "train.py").stderr.splitlines()

    assert [text.split()[2] for text in said if "warning" in text] == [
        f"train.py:{line}" for line in lines
    ]


def test_compare_of_tensors_with_equal_names_gets_no_remark(work):
    command = f"python {SCRIPTS / 'layered_training.py'} 2 3"

    result = work.report("compare", command, command)

    assert (result["verdict"], remarks_of(result)) == ("identical", []), result
