"""The agent among other people's code."""

import shutil
import sys

import pytest
from conftest import SCRIPTS

UNSEEDED = """
    import numpy as np

    def test_training():
        np.save("w.npy", np.random.rand(3))

    if __name__ == "__main__":
        test_training()
"""


@pytest.mark.parametrize(
    "command",
    [
        "python -m trainer.main",
        pytest.param(
            "python -m pytest -q -p no:cacheprovider trainer/main.py", marks=pytest.mark.slow
        ),
        f"uv run --offline --no-project --python {sys.executable} trainer/main.py",
        "./wrapper.sh",
    ],
    ids=["module", "pytest", "uv", "wrapper"],
)
def test_it_loads_however_python_is_started(work, command):
    work.write("trainer/main.py", UNSEEDED)
    wrapper = "#!/bin/sh\nexport PYTHONPATH=$PWD:$PYTHONPATH\nenv A=1 nice python trainer/main.py"
    work.write("wrapper.sh", wrapper).chmod(0o755)

    pinned = work.report("check", "--", *command.split())
    released = work.report("check", "--profile", "none", "--", *command.split())

    assert (pinned["verdict"], released["verdict"]) == ("identical", "different"), pinned
    assert released["causes"][0]["id"] == "unseeded-rng"


def test_where_the_environment_does_not_reach_the_report_says_what_to_do(work):
    work.write("train.py", UNSEEDED)

    # As with `docker run` and `ssh`, the training is not a process of the command.
    result = work.report("check", "--", "echo", sys.executable, "train.py")

    assert (result.status, result["verdict"]) == (2, "inconclusive")
    assert "run `traindiff record` inside" in result["error"]


# PyTorch needs these names itself, so they are hidden from the agent alone.
WITHOUT = """
    import runpy, sys
    from traindiff.core import imports

    def hide(_):
        module = sys.modules[sys.argv.pop(1)]
        hidden = {name: vars(module).pop(name) for name in sys.argv.pop(1).split(",")}

        def find(name):
            if name not in hidden or sys._getframe(1).f_globals["__name__"].startswith("traindiff"):
                raise AttributeError(name)
            return hidden[name]

        module.__getattr__ = find

    imports.when_imported("torch.nn.init", lambda _: imports.when_imported("torch.optim", hide))
    import torch
    runpy.run_path("torch_trainings.py", run_name="__main__")
"""


def record_without(work, out, module, names, *words):
    shutil.copy(SCRIPTS / "torch_trainings.py", work.folder)
    work.write("without.py", WITHOUT)
    command = ["python", "without.py", module, names, "shuffled_parameters", *words]
    result = work.run("record", "--out", out, "--", *command)
    assert result.status == 0, result
    assert "digest" in (work.folder / out / "output.log").read_text()
    return result


@pytest.mark.slow
def test_a_missing_private_name_costs_a_warning(work):
    names = (
        "_current_graph_task_id,_are_functorch_transforms_active,_functorch,_is_tracing,"
        "_DisableTorchDispatch,_DisableFuncTorch,DisableTorchFunctionSubclass"
    )
    sound = record_without(work, "sound", "torch._C", names)
    record_without(work, "faulty", "torch._C", names, "fault")

    first = work.report("diff", "sound", "faulty")["first_divergence"]

    assert "this PyTorch has no torch._C._current_graph_task_id" in sound.stderr
    assert (first["step"], first["name"]) == (3, "head.bias")


def test_a_missing_essential_hook_costs_the_verdict_and_not_the_training(work):
    record_without(work, "a", "torch.nn.modules.module", "register_module_buffer_registration_hook")

    result = work.report("diff", "a", "a")

    assert result["verdict"] == "inconclusive"
    assert "does not support this version of torch" in result["error"]


@pytest.mark.parametrize(
    ("env", "mapped"), [({}, "True False"), ({"MALLOC_MMAP_THRESHOLD_": "65536"}, "True True")]
)
def test_the_heap_is_kept_from_the_second_step_unless_the_user_tunes_it(work, env, mapped):
    script = """
        import ctypes
        import numpy as np
        from traindiff.marks import Mark

        malloc = ctypes.CDLL(None).malloc
        malloc.restype = ctypes.c_void_p
        training, mapped = Mark(), []
        training.begin(w=np.zeros(1))
        for step in range(2):
            training.step()
            size_and_flags = ctypes.c_size_t.from_address(malloc(30 << 20) - 8).value
            mapped.append(size_and_flags & 2 != 0)
        print(*mapped)
    """
    work.write("train.py", script)

    work.run("record", "--out", "run", "--", "python", "train.py", env=env)

    assert (work.folder / "run" / "output.log").read_text().strip() == mapped


HOOKED_LATE = """
    import torch

    graphs = []
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 1))
    compiled = torch.compile(model, backend=lambda graph, _: graphs.append(graph) or graph)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(2):
        compiled(torch.ones(2)).sum().backward()
        optimizer.step()
        model[0].register_forward_hook(lambda module, inputs, output: output * 2)
    print("graphs:", len(graphs))
"""


# The standard profile imports the compiler before the agent attaches, and none does so after.
@pytest.mark.parametrize("profile", ["standard", pytest.param("none", marks=pytest.mark.slow)])
@pytest.mark.parametrize("command", ["record", pytest.param("compare", marks=pytest.mark.slow)])
def test_the_compiler_misses_a_late_hook_as_it_does_in_a_plain_run(work, command, profile):
    work.write("train.py", HOOKED_LATE)
    words = ["--", "python", "train.py"] if command == "record" else ["python train.py"] * 2
    result = work.run(command, "--profile", profile, "--seed", "1", "--out", "out", *words)

    logs = [log.read_text() for log in (work.folder / "out").rglob("output.log")]
    assert logs and all("graphs: 1" in log for log in logs), (result, logs)


PATCHES_THE_CALL = """
    import torch._dynamo

    call = torch.nn.Module.__call__
    torch.nn.Module.__call__ = lambda module, *inputs: call(module, *inputs) * 2
    model = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.ones_(model.weight)
    compiled = torch.compile(lambda inputs: model(inputs).sum(), backend="eager", fullgraph=True)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.25)
    for _ in range(2):
        (loss := compiled(torch.ones(1))).backward()
        optimizer.step()
        print("loss:", loss.item())
"""


@pytest.mark.slow
def test_compiled_code_keeps_the_scripts_own_patch_of_module_calls(work):
    work.write("train.py", PATCHES_THE_CALL)
    result = work.run("compare", "--seed", "1", "--out", "out", *["python train.py"] * 2)

    logs = [log.read_text() for log in (work.folder / "out").rglob("output.log")]
    assert logs and all("loss: 2.0\nloss: 1.0\n" in log for log in logs), (result, logs)
